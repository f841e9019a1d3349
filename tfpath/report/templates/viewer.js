for (const viewer of document.querySelectorAll(".viewer")) {
  const [frame, stage] = [".frame", ".stage"].map((name) => viewer.querySelector(name));
  const zoom = viewer.querySelector("[name=zoom]");
  const fade = viewer.querySelector("[name=fade]");
  // The stage's offset, in shares of the frame, so that it survives a resized window.
  let [x, y, scale] = [0, 0, 1];
  const show = () => {
    [x, y] = [x, y].map((offset) => Math.min(0, Math.max(1 - scale, offset)));
    stage.style.transform = `translate(${100 * x}%, ${100 * y}%) scale(${scale})`;
    frame.classList.toggle("zoomed", scale > 1);
  };
  const zoomAbout = (atX, atY) => {
    const factor = 2 ** zoom.value / scale;
    [x, y, scale] = [atX - (atX - x) * factor, atY - (atY - y) * factor, scale * factor];
    show();
  };
  const stepAt = (event, doublings) => {
    const box = frame.getBoundingClientRect();
    zoom.value = zoom.valueAsNumber + doublings;
    zoomAbout((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  };
  zoom.oninput = () => zoomAbout(0.5, 0.5);
  frame.ondblclick = (event) => stepAt(event, 1);
  frame.onwheel = (event) => {
    if (scale === 1 && event.deltaY > 0) return;  // The page scrolls on.
    event.preventDefault();
    stepAt(event, -event.deltaY / 300);
  };
  frame.onpointerdown = (event) => frame.setPointerCapture(event.pointerId);
  frame.onpointermove = (event) => {
    if (!frame.hasPointerCapture(event.pointerId)) return;
    x += event.movementX / frame.clientWidth;
    y += event.movementY / frame.clientHeight;
    show();
  };
  if (fade) (fade.oninput = () => (stage.lastElementChild.style.opacity = fade.value))();
}
