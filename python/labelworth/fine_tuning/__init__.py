"""Fine-tuning a pretrained transformer on a learner's labels. It needs the `torch` extra."""

from labelworth.fine_tuning.encoder import tune_encoder
from labelworth.fine_tuning.report import FineTuningReport
from labelworth.fine_tuning.run import fine_tune

__all__ = ["FineTuningReport", "fine_tune", "tune_encoder"]
