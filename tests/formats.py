"""The least that OpenSlide accepts as each vendor's file, from the formats' descriptions."""

import io
import struct

import numpy as np
import pydicom
import tifffile
from PIL import Image

from tfpath.slides.source import resize

TILE_PX = 128
TILED = {"tile": (TILE_PX, TILE_PX), "photometric": "rgb", "metadata": None, "compression": "jpeg"}


def shrunk(image, by):
    return resize(image, image.shape[1] // by, image.shape[0] // by)


def jpeg(image, **options):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def tiles(image):
    """Yield each tile's column, row and pixels. The sides must be multiples of a tile's."""
    for row, column in np.ndindex(image.shape[0] // TILE_PX, image.shape[1] // TILE_PX):
        yield column, row, image[row * TILE_PX :, column * TILE_PX :][:TILE_PX, :TILE_PX]


def per_cm(mpp):
    return {"resolution": (1e4 / mpp, 1e4 / mpp), "resolutionunit": "centimeter"}


def write_svs(path, image, mpp, compression="jpeg", label=None, **options):
    options = (
        TILED | {"compression": compression, "description": f"Aperio Image\n|MPP = {mpp}"} | options
    )
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(image, **options)
        tiff.write(shrunk(image, 16), metadata=None, description="Aperio\nthumbnail")
        tiff.write(shrunk(image, 4), **options)
        if label is not None:
            tiff.write(label, metadata=None, description="Aperio\nlabel", subfiletype=1)


def write_ndpi(path, image, mpp):
    """One JPEG strip. Offsets to the next directory are 64 bits wide."""
    data, (height_px, width_px, _) = jpeg(image), image.shape
    extra = struct.pack("<3HII", 8, 8, 8, round(1e4 / mpp), 1)
    start = 12 + len(extra)
    fields = [
        *((256, 4, 1, width_px), (257, 4, 1, height_px), (258, 3, 3, 12), (259, 3, 1, 7)),
        *((262, 3, 1, 6), (273, 4, 1, start), (277, 3, 1, 3), (278, 4, 1, height_px)),
        *((279, 4, 1, len(data)), (282, 5, 1, 18), (283, 5, 1, 18), (296, 3, 1, 3)),
        *((65420, 4, 1, 1), (65421, 11, 1, *struct.unpack("<I", struct.pack("<f", 20)))),
        (65424, 9, 1, 0),
    ]
    directory = struct.pack("<H", len(fields)) + b"".join(struct.pack("<HHII", *f) for f in fields)
    header = b"II*\0" + struct.pack("<Q", start + len(data))
    path.write_bytes(header + extra + data + directory + bytes(8 + 4 * len(fields)))


def write_scn(path, image, mpp, offset_px=(0, 0)):
    (height_px, width_px, _), nm = image.shape, round(1000 * mpp)
    x_px, y_px = offset_px
    description = f"""<?xml version="1.0"?>
    <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{nm * (x_px + width_px + 64)}" sizeY="{nm * (y_px + height_px + 64)}"><image>
    <pixels><dimension sizeX="{width_px}" sizeY="{height_px}" r="0" ifd="0"/></pixels>
    <view sizeX="{nm * width_px}" sizeY="{nm * height_px}" offsetX="{nm * x_px}"
     offsetY="{nm * y_px}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image></collection></scn>"""
    tifffile.imwrite(path, image, bigtiff=True, description=description, **TILED, **per_cm(mpp))


def write_bif(path, image, mpp):
    xmp = f'<iScan Magnification="20" ScanRes="{mpp}"/>'.encode()
    tags = [(700, "B", len(xmp), xmp, True)]
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        tiff.write(shrunk(image, 8), description="Label Image", extratags=tags, **TILED)
        tiff.write(image, description="level=0 mag=20 quality=95", **TILED)


def write_mrxs(path, image, mpp):
    (folder := path.with_suffix("")).mkdir()
    path.write_bytes(jpeg(np.zeros((32, 32, 3), np.uint8)))
    across, down = image.shape[1] // TILE_PX, image.shape[0] // TILE_PX
    sections = {
        "GENERAL": f"SLIDE_ID=id IMAGENUMBER_X={across} IMAGENUMBER_Y={down} "
        "OBJECTIVE_MAGNIFICATION=20 CameraImageDivisionsPerSide=1",
        "HIERARCHICAL": "HIER_COUNT=1 NONHIER_COUNT=1 INDEXFILE=Index.dat HIER_0_COUNT=1 "
        "HIER_0_NAME=Slide~zoom~level HIER_0_VAL_0_SECTION=LEVEL "
        "NONHIER_0_NAME=x NONHIER_0_COUNT=1",
        "DATAFILE": "FILE_COUNT=1 FILE_0=Data0000.dat",
        "LEVEL": f"OVERLAP_X=0 OVERLAP_Y=0 MICROMETER_PER_PIXEL_X={mpp} "
        f"MICROMETER_PER_PIXEL_Y={mpp} IMAGE_FORMAT=JPEG IMAGE_FILL_COLOR_BGR=16777215 "
        f"DIGITIZER_WIDTH={TILE_PX} DIGITIZER_HEIGHT={TILE_PX} IMAGE_CONCAT_FACTOR=0",
    }
    text = "".join(f"[{name}] {fields} " for name, fields in sections.items())
    (folder / "Slidedat.ini").write_text(text.replace(" ", "\n").replace("~", " "))
    data, items = b"", []
    for column, row, pixels in tiles(image):
        items += [row * across + column, len(data), len(content := jpeg(pixels)), 0]
        data += content
    (folder / "Data0000.dat").write_bytes(data)
    # Two roots, the level's record, an empty page, and the page that lists the tiles.
    words = [15, 15, 19, 0, 27, len(items) // 4, 0, *items]
    (folder / "Index.dat").write_bytes(b"01.02id" + struct.pack(f"<{len(words)}i", *words))


def write_dicom(path, image, mpp):
    """A series of two files, one for each level."""
    series = pydicom.uid.generate_uid(entropy_srcs=[str(path)])
    for by, file in ((1, path), (2, path.with_stem(f"{path.stem}_2"))):
        level, made = shrunk(image, by), pydicom.Dataset()
        frames = [pixels for *_, pixels in tiles(level)]
        made.file_meta = pydicom.dataset.FileMetaDataset()
        made.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        measures, shared = pydicom.Dataset(), pydicom.Dataset()
        measures.PixelSpacing = [mpp * by / 1000] * 2
        shared.PixelMeasuresSequence = [measures]
        made.update(
            {
                "SOPClassUID": pydicom.uid.VLWholeSlideMicroscopyImageStorage,
                "SOPInstanceUID": f"{series[:50]}.{by}",
                "SeriesInstanceUID": series,
                "ImageType": ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
                "DimensionOrganizationType": "TILED_FULL",
                "SharedFunctionalGroupsSequence": [shared],
                "TotalPixelMatrixColumns": level.shape[1],
                "TotalPixelMatrixRows": level.shape[0],
            }
        )
        made.set_pixel_data(np.stack(frames), "RGB", 8, generate_instance_uid=False)
        made.save_as(file, enforce_file_format=True)


WRITERS = {
    "jpeg.svs": write_svs,
    "jpeg2000.svs": lambda path, image, mpp: write_svs(path, image, mpp, 33005),
    "a.ndpi": write_ndpi,
    "a.scn": write_scn,
    "a.bif": write_bif,
    "a.mrxs": write_mrxs,
    "a.dcm": write_dicom,
    "generic.tif": lambda path, image, mpp: tifffile.imwrite(path, image, **TILED, **per_cm(mpp)),
    "a.ome.tiff": lambda path, image, mpp: tifffile.imwrite(
        path, image, tile=TILED["tile"], ome=True, metadata={"PhysicalSizeX": mpp}
    ),
    "a.png": lambda path, image, mpp: Image.fromarray(image).save(path, dpi=[25_400 / mpp] * 2),
    "a.jpg": lambda path, image, mpp: path.write_bytes(jpeg(image, dpi=[25_400 / mpp] * 2)),
}
