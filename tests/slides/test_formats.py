import os

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps

import tfpath
from tests import formats
from tests.helpers import capped, corrupt_tiles, difference
from tfpath import SlideError, open_slide
from tfpath.slides.discovery import find_slides
from tfpath.slides.openslide_source import OpenSlideSource
from tfpath.slides.overview import read_overview
from tfpath.slides.slide import Slide
from tfpath.slides.tiff_source import TiffSource


@pytest.fixture(scope="module")
def image(section):
    return np.ascontiguousarray(section.image[500:, 600:][:768, :1024])


def whole(path, shrink=1, **options):
    with open_slide(path, **options) as slide:
        return everything(slide, shrink)


def everything(slide, shrink):
    return (
        slide.plane(shrink).read(0, 0, slide.width_px // shrink, slide.height_px // shrink).pixels
    )


@pytest.mark.parametrize("name", formats.WRITERS)
@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_each_format_is_one_slide_with_its_pixels_and_resolution(image, tmp_path, name, spell):
    (folder := tmp_path / "lame é 1" / "inner").mkdir(parents=True)
    formats.WRITERS[name](path := folder / spell(f"é {name}"), image, 0.5)
    for side in (f"._{path.name}", f"{path.name}_label.jpg", "Thumbs.db", "notes.txt"):
        (folder / side).write_bytes(formats.jpeg(image[:64, :64]))
    assert find_slides(tmp_path) == [path]
    with open_slide(path) as slide:
        assert slide.mpp == pytest.approx(0.5, rel=1e-3)
        assert difference(everything(slide, 1)[:768, :1024], image) < 4


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
@pytest.mark.parametrize(
    "options",
    [
        {"compressionargs": {"outcolorspace": "rgb"}},
        {"subsampling": (2, 2)},
        {"subsampling": (2, 1)},
        {"subsampling": (1, 1)},
        {"compression": "lzw"},
        {"compression": "zlib", "predictor": True},
        {"compression": None},
        {"compression": 33005, "description": "Aperio "},
    ],
)
def test_the_fast_and_general_paths_agree(image, tmp_path, options, shrink):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(image[:700, :1000], **formats.TILED | options)
        if "description" not in options:
            small = formats.shrunk(image[:700, :1000], 4)
            tiff.write(small, subfiletype=1, **formats.TILED | options)
    with Slide(path, TiffSource(path)) as fast, Slide(path, OpenSlideSource(path)) as general:
        assert difference(everything(fast, shrink), everything(general, shrink)) < 2


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "tcga-cr-7395-01a-01-ts1.svs"])
def test_they_agree_on_every_real_slide_that_both_read(real_data, name):
    path = real_data / "slides" / name
    with Slide(path, TiffSource(path)) as fast, Slide(path, OpenSlideSource(path)) as general:
        for level, reduction in [(0, 1), (0, 2), (0, 4), (0, 8), (-1, 1)]:
            # Away from its corner, OpenSlide resamples a level whose scale is no whole number.
            sides_px = [
                1024 if level else side // reduction for side in (fast.width_px, fast.height_px)
            ]
            for slide in (fast, general):
                slide.source.levels = slide.levels if level else slide.levels[:1]
            shrink = reduction * fast.levels[level].downsample
            ours, theirs = (of.plane(shrink).read(0, 0, *sides_px).pixels for of in (fast, general))
            assert difference(ours, theirs) < 2


def test_a_tile_that_aperio_left_empty_is_drawn_from_the_level_below(image, tmp_path):
    formats.write_svs(path := tmp_path / "a.svs", image, 0.5)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[2].tags["TileByteCounts"].overwrite((0, *tiff.pages[2].databytecounts[1:]))
    assert difference(whole(path, 4), formats.shrunk(image, 4)) < 6


@pytest.mark.parametrize("reader", [TiffSource, OpenSlideSource])
@pytest.mark.parametrize("part", [slice(None), slice(900, 1400)])
def test_a_damaged_tile_is_marked_and_every_other_survives(image, tmp_path, reader, part):
    formats.write_svs(path := tmp_path / "a.svs", image, 0.5)
    corrupt_tiles(path, [0], part)
    with Slide(path, reader(path)) as slide:
        pixels, damaged = slide.plane(1).read(0, 0, 1024, 768)
    assert damaged[:128, :128].all() and damaged.sum() <= 256**2
    assert (pixels[damaged] == 255).all()
    assert difference(pixels[~damaged], image[~damaged]) < 3


def test_a_jpeg_with_a_hole_is_refused_and_one_with_padding_is_not(image, tmp_path):
    content = formats.jpeg(image)
    (path := tmp_path / "a.jpg").write_bytes(content[:-2] + bytes(7) + content[-2:] + b"trailer")
    assert difference(whole(path), image) < 3
    path.write_bytes(content[:20_000] + bytes(4096) + content[24_096:])
    with pytest.raises(SlideError, match="corrupt"):
        whole(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(image, tmp_path, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    (path := tmp_path / "a.jpg").write_bytes(formats.jpeg(image, exif=exif))
    assert difference(whole(path), np.asarray(ImageOps.exif_transpose(Image.open(path)))) < 0.1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_twelve_bits_in_sixteen_are_not_taken_for_darkness(image, tmp_path, suffix):
    cv2.imwrite(path := str(tmp_path / f"a{suffix}"), image[..., ::-1].astype(np.uint16) << 4)
    assert np.array_equal(whole(path), image)


@pytest.mark.parametrize("kind", ["assocalpha", "unassalpha", "unspecified"])
def test_a_fourth_channel_is_read_as_its_tag_says(tmp_path, kind):
    pixels = np.full((64, 64, 4), (100, 50, 0, 128), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[kind])
    expected = {"assocalpha": (227, 177, 127), "unassalpha": (177, 152, 127)}.get(
        kind, (100, 50, 0)
    )
    assert whole(path)[0, 0].tolist() == list(expected)


@pytest.mark.parametrize("shape", [(64, 64), (5, 64, 64), (3, 64, 64)])
def test_channels_of_fluorescence_are_refused(tmp_path, shape):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", np.ones(shape, np.uint16), photometric=1)
    with pytest.raises(SlideError, match="not brightfield RGB"):
        open_slide(path)


def test_a_level_that_is_padded_to_whole_tiles_lines_up_at_the_far_corner(image, tmp_path):
    base = image[:600, :900]
    level = np.pad(formats.shrunk(base, 2), ((0, 84), (0, 62), (0, 0)))
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(base, subifds=1, **formats.TILED)
        tiff.write(level, subfiletype=1, **formats.TILED)
    assert difference(whole(path, 2)[-50:, -50:], formats.shrunk(base, 2)[-50:, -50:]) < 5


@pytest.mark.parametrize("description", ["Aperio Image\n|MPP = 0.5", "Aperio\n|MPP = 0.5", "other"])
def test_the_label_is_never_read_even_if_it_is_the_largest_image(image, tmp_path, description):
    label = np.full((1200, 1200, 3), (0, 255, 0), np.uint8)
    formats.write_svs(path := tmp_path / "a.svs", image, 0.5, label=label, description=description)
    tfpath.density(path, output=tmp_path / "out")
    pictures = [*(tmp_path / "out").rglob("*.png"), *(tmp_path / "out").rglob("*.jpg")]
    assert len(pictures) == 3
    for picture in pictures:
        assert not (np.abs(cv2.imread(picture) - np.array([0, 255, 0])).max(axis=2) < 30).any()


def test_an_mrxs_without_its_folder_is_not_taken_for_a_jpeg(image, tmp_path):
    (path := tmp_path / "a.mrxs").write_bytes(formats.jpeg(image))
    with pytest.raises(SlideError, match="needs its folder"):
        open_slide(path)


def test_a_second_scene_is_not_passed_over_in_silence(image, tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        tiff.write(image)
        tiff.write(image[:700])
    assert "holds 2 images" in tfpath.density(path)["message"].item()


def swapped_profile():
    """sRGB with the red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize("name", ["jpeg.svs", "jpeg2000.svs", "a.png"])
def test_a_colour_profile_is_applied_only_on_request(image, tmp_path, name):
    path, compression = tmp_path / name, 33005 if "2000" in name else "jpeg"
    if name.endswith(".svs"):
        formats.write_svs(path, image, 0.5, compression, iccprofile=swapped_profile())
    else:
        Image.fromarray(image).save(path, icc_profile=swapped_profile())
    assert difference(whole(path), image) < 3
    assert difference(whole(path, icc=True), image[..., ::-1]) < 3


def claim_size(path, width_px, height_px):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(width_px, dtype="I")
        tiff.pages[0].tags["ImageLength"].overwrite(height_px, dtype="I")


def test_sizes_past_the_limits_are_refused_under_a_cap_on_memory_and_time(image, tmp_path):
    cases = {"tiled": (2_000_000, "1,000,000,000,000"), "strips": (40_000, "1,073,741,824")}
    for name, (side_px, _) in (cases | {"short": (900_000, "")}).items():
        tile = None if name == "strips" else (128, 128)
        tifffile.imwrite(path := tmp_path / f"{name}.tif", image, tile=tile, metadata=None)
        claim_size(path, side_px, side_px)
    content = bytearray(formats.jpeg(image))
    content[(at := content.index(b"\xff\xc0") + 5) : at + 4] = b"\xfd\xe8" * 2
    (tmp_path / "photo.jpg").write_bytes(content)
    os.mkfifo(tmp_path / "pipe.svs")
    errors = capped("density", tmp_path, "-o", tmp_path / "out", "--workers", 1).stderr
    lines = {line.partition(":")[0]: line for line in errors.splitlines()}
    for name, (_, limit) in (cases | {"photo": cases["strips"]}).items():
        assert limit in lines[name]
    assert "truncated" in lines["short"] and "not a regular file" in lines["pipe"]


def test_a_huge_single_level_is_read_piece_by_piece(image, tmp_path):
    """At 4.8 GB of pixels, it is far over the cap."""
    tile, side_px = formats.jpeg(image[:512, :512]), 40_448
    options = formats.TILED | {"tile": (512, 512), "shape": (side_px, side_px, 3), "dtype": "uint8"}
    tifffile.imwrite(path := tmp_path / "a.tif", iter([tile] * (side_px // 512) ** 2), **options)
    assert capped("density", path, "-o", tmp_path / "out").returncode == 0


def test_a_link_back_to_a_folder_above_is_followed_once(image, tmp_path):
    formats.write_svs(tmp_path / "a.svs", image, 0.5)
    for name in "xy":
        (tmp_path / name).symlink_to(tmp_path)
    assert find_slides(tmp_path) == [tmp_path / "a.svs"]


def test_unscanned_areas_are_white_in_the_overview(image, tmp_path):
    formats.write_scn(path := tmp_path / "a.scn", image, 0.5, offset_px=(640, 384))
    assert openslide.OpenSlide.detect_format(path) == "leica"
    with open_slide(path) as slide:
        assert slide.source.bounds_offset_px == (640, 384)
        overview = read_overview(slide).pixels
    assert (overview[:384] == 255).all()
    assert difference(overview[384:-64, 640:-64], image) < 3


def test_a_tile_with_impossible_sampling_is_damage_and_no_error(image, tmp_path):
    formats.write_svs(path := tmp_path / "a.svs", image, 0.5)
    content = bytearray(path.read_bytes())
    content[content.index(b"\xff\xc0\x00\x11") + 11] = 0x31
    path.write_bytes(content)
    with open_slide(path) as slide:
        assert slide.plane(1).read(0, 0, 256, 128).damaged.mean() == 0.5


def test_a_strip_far_larger_than_its_file_is_refused_before_it_is_decoded(image, tmp_path):
    pixels = image[:32, :48].astype(np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, compression="lzw", metadata=None)
    claim_size(path, 15_000_000, 32)
    with pytest.raises(SlideError, match="more pixels than"):
        open_slide(path)


@pytest.mark.parametrize("tag", ["TileOffsets", "TileByteCounts"])
@pytest.mark.parametrize(("value", "dtype"), [(-8, "i"), (8.5, "f")])
def test_tiles_at_impossible_places_are_refused(image, tmp_path, tag, value, dtype):
    tifffile.imwrite(path := tmp_path / "a.tif", image, **formats.TILED)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        (found := tiff.pages[0].tags[tag]).overwrite((value, *found.value[1:]), dtype=dtype)
    with pytest.raises(SlideError, match="damaged table"):
        open_slide(path)


def test_tags_of_an_absurd_size_or_the_wrong_type_are_refused(image, tmp_path):
    numbers = [(65000, "H", 3, (1, 2, 3), True)]  # It is then renamed to JPEGTables.
    tifffile.imwrite(path := tmp_path / "a.tif", image, **formats.TILED, extratags=numbers)
    path.write_bytes(path.read_bytes().replace(b"\xe8\xfd\x03\x00", b"\x5b\x01\x03\x00", 1))
    with open_slide(path) as slide, pytest.raises(SlideError, match="cannot be decoded"):
        read_overview(slide)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["TileWidth"].overwrite(1 << 22, dtype="I")
    with pytest.raises(SlideError, match="limit of 8,192"):
        open_slide(path)
