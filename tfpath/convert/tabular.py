"""Writing a scikit-learn pipeline as ONNX, which outlives library versions and runs no code."""

from pathlib import Path

from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

OPSETS = {"": 18, "ai.onnx.ml": 3}
# XGBoost splits at training values themselves, so rounding could misplace every HER2 of 1.
THRESHOLD_SLACK_SD = 1e-4


def export_pipeline(pipeline: Pipeline, path: Path) -> None:
    update_registered_converter(
        XGBClassifier,
        "XGBoostXGBClassifier",
        calculate_linear_classifier_output_shapes,
        convert_xgboost,
        options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
    )
    model = convert_sklearn(
        pipeline,
        path.stem,
        [("features", FloatTensorType([None, pipeline.n_features_in_]))],
        target_opset=OPSETS,
        options={id(pipeline[-1]): {"zipmap": False}},
    )
    if isinstance(pipeline[-1], XGBClassifier):
        for attribute in (of for node in model.graph.node for of in node.attribute):
            if attribute.name == "nodes_values":
                attribute.floats[:] = [value - THRESHOLD_SLACK_SD for value in attribute.floats]
    path.write_bytes(model.SerializeToString())
