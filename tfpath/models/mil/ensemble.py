"""What `train grade` fits, and what it exports."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers import BagNovelty
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs, cross_entropy, softmax
from tfpath.settings import COMPONENT_SCORES
from tfpath.stats.calibration import LEAST_PROBABILITY


@keras.saving.register_keras_serializable("tfpath")
class Member(MilModel):
    """A MIL model behind a scaling of its features, with a head for each Nottingham component.

    A label is a row of indices: the class, then each component's score, or -1 if it has none.
    """

    def __init__(
        self,
        body: MilModel,
        components: int = 0,
        component_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        options = {"components": components, "component_weight": component_weight}
        super().__init__(body.feature_dim, body.num_classes, options=options, **kwargs)
        self.body, self.components, self.component_weight = body, components, component_weight
        self.main_loss_weight = body.main_loss_weight
        self.offset, self.scale = (
            self.add_weight((body.feature_dim,), start, trainable=False, name=name)
            for name, start in (("offset", "zeros"), ("scale", "ones"))
        )
        if components:
            units = components * len(COMPONENT_SCORES)
            self.head = built_dense(body.embedding_dim, units, name="components")
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        outputs = self.body.forward(bags * self.scale + self.offset, training)
        if self.components:
            shape = -1, self.components, len(COMPONENT_SCORES)
            outputs["component_logits"] = ops.reshape(self.head(outputs["embedding"]), shape)
        return outputs

    def probabilities(self, outputs: Outputs) -> Any:
        return self.body.probabilities(outputs)

    def class_labels(self, labels: Any) -> Any:
        return labels[:, 0]

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        loss = self.body.auxiliary_loss(outputs, labels[:, 0])
        if not self.components:
            return loss
        scores = tf.one_hot(labels[:, 1:], len(COMPONENT_SCORES))  # -1 gives zeros, and no loss.
        losses = cross_entropy(scores, outputs["component_logits"])
        return loss + self.component_weight * ops.mean(losses, axis=1)

    def clip_groups(self) -> list[list[keras.Variable]]:
        return self.body.clip_groups()

    def explain(self, features: Any) -> Outputs:
        outputs = self.forward(features)
        answer = {"probabilities": self.probabilities(outputs), "attention": outputs["attention"]}
        if self.components:
            answer["components"] = softmax(outputs["component_logits"])
        return answer

    def get_config(self) -> dict[str, Any]:
        body = keras.saving.serialize_keras_object(self.body)
        return keras.layers.Layer.get_config(self) | dict(self._options) | {"body": body}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config | {"body": keras.saving.deserialize_keras_object(config["body"])})


@keras.saving.register_keras_serializable("tfpath")
class Ensemble(keras.Model):
    """Averages its members' log-probabilities, and calibrates them with a temperature.

    `explain` adds their mean `attention` and `components`, and the bag's `novelty`.
    """

    def __init__(self, members: Sequence[Member], temperature: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.members, self.temperature = list(members), temperature
        self.novelty = BagNovelty(name="novelty")
        self.novelty.build((None, None, members[0].feature_dim))
        self.built = True

    def call(self, bags: Any) -> Any:
        return self.explain(bags)["probabilities"]

    def explain(self, features: Any) -> Outputs:
        answers = [member.explain(features) for member in self.members]
        for answer in answers:
            answer["probabilities"] = ops.log(answer["probabilities"] + LEAST_PROBABILITY)
        means = {name: sum(of[name] for of in answers) / len(answers) for name in answers[0]}
        return means | {
            "probabilities": softmax(means["probabilities"] / self.temperature),
            "novelty": self.novelty(features),
        }

    def get_config(self) -> dict[str, Any]:
        members = list(map(keras.saving.serialize_keras_object, self.members))
        own = {"members": members, "temperature": self.temperature}
        return keras.layers.Layer.get_config(self) | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        members: Any = list(map(keras.saving.deserialize_keras_object, config["members"]))
        return cls(**config | {"members": members})
