"""Names and defaults that several layers share. Light to import, for a quick `--help`."""

SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".vms", ".vmu", ".czi", ".dcm"),
    *(".ome.tif", ".ome.tiff", ".ome.btf", ".tif", ".tiff", ".btf"),
    *(".png", ".jpg", ".jpeg", ".heic", ".heif"),
)
JPEG_SUFFIXES = (".jpg", ".jpeg")
FEATURE_SUFFIXES = (".h5", ".hdf5", ".npy", ".npz", ".pt")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".csv.gz", ".tsv.gz")
# This hidden folder marks a results folder as tfpath's, and holds its bookkeeping.
OUTPUT_MARKER = ".tfpath"
RECORD_NAME = "result.json"
REPORT_FILE = "report.html"
NUCLEI_FILE = "nuclei.csv"

DEFAULT_LICENCE = "The terms of its training data apply."
DEFAULT_TIMEOUT_S = 300.0
DEFAULT_SETTLE_S = 10.0
PRECISIONS = ("float32", "float16", "int8")
DEFAULT_MAX_CHANGED_PERCENT = 5.0
DEFAULT_OUTPUT = "tfpath-results"
DEFAULT_DEMO_OUTPUT = "tfpath-demo"
DEFAULT_ENCODER = "resnet18"
DEFAULT_TILE_SIZE_PX = 224
DEFAULT_TILE_MPP = 0.5
DEFAULT_TISSUE_FINDER = "tfpath"
DEFAULT_MIL_ARCH = "acmil"
# By --arch: the model's module in tfpath.models.mil, its class, and the arguments to give that.
MIL_ARCHS: dict[str, tuple[str, str, dict[str, object]]] = {
    "acmil": ("acmil", "ACMIL", {}),
    "abmil": ("acmil", "ACMIL", {"branches": 1, "mask_rate": 0.0, "name": "abmil"}),
    "clam-sb": ("clam", "CLAM", {}),
    "clam-mb": ("clam", "CLAM", {"multi_branch": True}),
    "transmil": ("transmil", "TransMIL", {}),
    "dsmil": ("dsmil", "DSMIL", {}),
    "dtfd": ("dtfd", "DTFD", {}),
}
COMPONENT_SCORES = ("1", "2", "3")
DENSITY_ARCHS = tuple(f"{kind}-{n}" for kind in ("mobilenet", "vit") for n in (1, 2, 3, 4))
DEFAULT_DENSITY_ARCH = "mobilenet-1"
SECTION_PX = 224
TUMOR_ARCHS = ("mobilenet", "vgg19")
CLASSIFIERS = ("lr", "knn", "svm", "rf", "xgboost", "nb")
DEFAULT_NUCLEI_ARCH = "maskrcnn-edge"
DEFAULT_NUCLEI_EPOCHS = 40
DEFAULT_EVALUATION_OUTPUT = "tfpath-evaluation"
# The name of the nuclei model that ships in the package.
STARTER = "starter"

ENCODER_REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
    "dinov2-small": "facebook/dinov2-small",
    "uni": "MahmoodLab/UNI",
}
ENCODER_CONFIG_FILES = ("config.json", "preprocessor_config.json")
DEFAULT_HORIZON_YEARS = 5.0
DEFAULT_RIDGE = 0.01
DEFAULT_TOP_GENES = 300
