"""The LightningModule: a backbone, trained on whatever loss its regularizer returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, cast

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.cli import OptimizerCallable
from lightning.pytorch.utilities.seed import isolate_rng
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.data.loaders import CPU_PASS_SIZE, batch_size_for
from lit_alt.data.overview import log_overview
from lit_alt.errors import InputError, check_choice
from lit_alt.models import WideResNet
from lit_alt.module.backbone_checks import check_logits, try_evaluation
from lit_alt.module.epoch_row import EpochRow
from lit_alt.module.fit_checks import check_new_training, check_seeds
from lit_alt.module.layout import set_layout, suit_layout_to
from lit_alt.module.param_groups import ParamGroups
from lit_alt.module.sample_images import trial_images
from lit_alt.module.schedule import Schedule, planned_steps
from lit_alt.module.scoring import score_split
from lit_alt.module.shared_batch_norm import share_batch_norm
from lit_alt.module.soft_labels import SoftLabels
from lit_alt.module.speedups import (
    CompiledStep,
    compiling_pays,
    convolutions_for,
    fused,
    uses_cuda_graphs,
)
from lit_alt.module.starting_weights import load_starting_weights
from lit_alt.module.step_inputs import apply_recipe
from lit_alt.module.tallies import share_buffers_of_first_rank
from lit_alt.module.views import Views, average_over_views
from lit_alt.module.weight_average import replace_averaged_models
from lit_alt.optimizers import SAM, MuonSGD
from lit_alt.optimizers.sam import check_can_repeat_passes
from lit_alt.regularizers import Batch, Regularizer, Step
from lit_alt.regularizers.extra_passes import full_precision
from lit_alt.runs.folder import FORMAT_VERSION
from lit_alt.sharding import Shard
from lit_alt.utils.lightning_fixes import datamodule_of, stop_despite_minimums
from lit_alt.utils.seeding import derive_seed, seeded_generator

# Looking at the loss makes the host wait for the device, so it is not done at every step.
STEPS_BETWEEN_LOSS_CHECKS = 100


class Classifier(LightningModule):
    """Trains a backbone with a regularizer, on one of lit_alt's DataModules.

    Args:
        backbone: Maps normalised images to logits.
        regularizer: The training method, which owns the whole loss.
        optimizer: Builds the optimizer from the parameters.
        lr_milestones: The fractions of the run at which the learning rate falls.
        lr_decay: The factor on the learning rate at each milestone.
        compile: Whether to pass the backbone and the loss through torch.compile. "auto" does so
            where the device and the length of the run repay it.
        lr_schedule: "step" follows the milestones. "cosine" and "linear" ignore them, and fall to
            0. It may also be a function, or its import path, from the run's fraction to a factor.
        lr_warmup: The fraction of the run over which the learning rate rises linearly from 0.
        label_smoothing: The share of each label that is spread evenly over all classes.
        mixup: The alpha of mixup's Beta(alpha, alpha) draw. 0 is off.
        cutmix: The alpha of CutMix's draw. With mixup too, a step takes either, evenly.
        init_from: Weights to start from: a run's folder, a state dict, a safetensors file, or
            hf-hub:OWNER/NAME. A last layer for another number of classes starts afresh.
        fast_math: Whether a CPU may round more to train faster. `fit` then chooses bfloat16 where
            it has instructions for it and `trainer.precision` is not set. In float32, AirbenchNet
            gets Winograd's convolutions. A GPU has mixed precision in any case.
        param_groups: A mapping from a label to an entry with `params` and any arguments of the
            optimizer. `params` is norms, biases, head, or a glob on the parameters' names. `until`
            ends the entry's schedule at that fraction of the run. The first match wins.
        test_views: The views of an image whose logits are averaged outside training: "plain",
            "flip" for the image and its mirror image, or "flip_shift" for six views.
    """

    def __init__(
        self,
        backbone: nn.Module,
        regularizer: Regularizer,
        optimizer: OptimizerCallable = torch.optim.SGD,
        lr_milestones: Sequence[float] = (),
        lr_decay: float = 0.1,
        compile: bool | Literal["auto"] = False,
        lr_schedule: str | Callable[[float], float] = "step",
        lr_warmup: float = 0.0,
        label_smoothing: float = 0.0,
        mixup: float = 0.0,
        cutmix: float = 0.0,
        init_from: str | None = None,
        fast_math: bool = False,
        param_groups: dict[str, dict[str, Any]] | None = None,
        test_views: Views = "plain",
    ) -> None:
        super().__init__()
        self._schedule = Schedule(lr_schedule, lr_warmup, tuple(lr_milestones), lr_decay)
        self.soft_labels = SoftLabels(label_smoothing, mixup, cutmix)
        self.starting_weights = load_starting_weights(backbone, str(init_from)) if init_from else {}
        # Building an optimizer checks its arguments now, before any work is done.
        self.param_groups = ParamGroups(param_groups, trial=optimizer(backbone.parameters()))
        check_choice("model.test_views", test_views, Views)
        self.test_views = test_views
        set_layout(backbone, torch.channels_last)
        self.backbone = backbone
        self.regularizer = regularizer
        if not any(map(nn.parameter.is_lazy, backbone.parameters())):  # Else `check_backbone` does.
            regularizer.on_network_ready(backbone)
        # Set by `fit`, which saves it in checkpoints and sends whole rows to the loggers itself.
        self.run_config: dict[str, Any] | None = None
        self.provenance: dict[str, Any] = {}  # Likewise: the code and images behind the weights.
        self.row = EpochRow()
        self.build_optimizer = optimizer
        self.total_steps: float = 0  # Known once there is a Trainer.
        self._compile, self.fast_math = compile, fast_math
        self._compiled_step: CompiledStep | None = None
        self._backbone_is_checked = False

    @property
    def data(self) -> ImageDataModule:
        return datamodule_of(self.trainer)

    @property
    def epoch_metrics(self) -> dict[str, float]:
        """The current epoch's row: what training measured, and all that was recorded since."""
        return self.row.values

    def forward(self, images: Tensor) -> Tensor:
        """Logits for normalised images. All errors, bounds and predictions are of this function."""
        return average_over_views(self.backbone, images, self.test_views)

    def evaluate(self, images: Tensor) -> Tensor:
        """Logits for images as a split holds them, with no augmentation."""
        dtype = cast(torch.dtype, self.dtype)
        if not len(images):
            return images.new_empty((0, self.data.num_classes), dtype=dtype)
        size = batch_size_for(CPU_PASS_SIZE, self.data.normalised_shape)
        parts = images.split(size) if self.device.type == "cpu" else (images,)
        normalize = self.data.applied_preprocessing.normalize
        # Half-precision logits often tie, and a tie counts as an error.
        with full_precision(self.device):
            logits = [self(normalize(part, dtype)) for part in parts]
        for part, output in zip(parts, logits, strict=True):
            check_logits(output, len(part), self.data.num_classes)
        return torch.cat(logits)

    def record(self, metrics: Mapping[str, float]) -> None:
        """Add to the epoch's row, at full precision, and to the metrics that callbacks monitor."""
        self.row.add(metrics)
        values = {key: float(value) for key, value in metrics.items()}
        if self.run_config is None:
            # All ranks hold the values already. The two flags skip a reduction and its warning.
            self.log_dict(values, logger=bool(self.loggers), sync_dist=True, rank_zero_only=True)
        else:  # `fit` feeds the loggers itself, and `self.log` is slow for a hundred keys.
            self.trainer.callback_metrics.update({k: torch.tensor(v) for k, v in values.items()})

    def check_backbone(self, data: ImageDataModule) -> None:
        """Try the backbone on a few images, and settle its memory layout. It is done once."""
        data.require_checks()
        if not self._backbone_is_checked:
            with isolate_rng(include_cuda=False):
                images = trial_images(self.backbone, data)
                if try_evaluation(self.backbone, images, data.num_classes):
                    self.regularizer.on_network_ready(self.backbone)  # Any copy is out of date.
            self._backbone_is_checked = True

    def setup(self, stage: str) -> None:
        if not isinstance(self.data, ImageDataModule):
            raise InputError(
                "Classifier needs an ImageDataModule. Wrap any other DataModule: "
                "datamodule=lit_alt.data.foreign.ForeignData(yours)."
            )
        self.check_backbone(self.data)
        suit_layout_to(self.trainer.strategy.root_device, self.backbone)
        if stage != "fit":
            return
        if self.run_config is None:  # `lit_alt.fit` has done these itself.
            check_new_training(self.backbone, self.data, self.trainer)
            if self.trainer.is_global_zero:
                log_overview(self.data)
        self.param_groups.match(self, self.data)
        share_batch_norm(self.trainer, self.data)
        replace_averaged_models(self.trainer, self)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Here rather than in a callback, so that a weights-only checkpoint has these too.
        if self.run_config is not None:
            checkpoint.update(
                self.provenance,
                kept_checkpoint=True,  # By a callback. The run's own checkpoint says otherwise.
                format_version=FORMAT_VERSION,
                config=self.run_config,
                checksums=self.data.checksums,
                split_rule=self.data.split_rule,
                source=self.data.splits.source,
                data=Description.of(self.data).as_dict(),
            )
        if self.starting_weights:
            checkpoint["init_from"] = self.starting_weights

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.starting_weights = checkpoint.get("init_from", {})

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.build_optimizer(self.param_groups.for_optimizer(self))
        if isinstance(optimizer, MuonSGD):
            images = min(self.data.batch_size, len(self.data.splits.train))
            optimizer.fill_in_batch_size(images * self.trainer.accumulate_grad_batches)
        if isinstance(optimizer, SAM):
            optimizer.module = self
        if type(self.backbone) is WideResNet and not list(self.regularizer.parameters()):
            optimizer = fused(optimizer, self.trainer)
        check_can_repeat_passes(optimizer, self.trainer)
        optimizer.register_step_post_hook(
            lambda *_: self.regularizer.on_optimizer_step(self.backbone)
        )
        self.total_steps = planned_steps(self.trainer)
        schedule = self._schedule.scheduler(optimizer, self.total_steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_fit_start(self) -> None:
        check_seeds(self.data, self.trainer)
        if self._compile == "auto":
            images = self.total_steps * self.trainer.accumulate_grad_batches * self.data.batch_size
            pixels = images * math.prod(self.data.normalised_shape[-2:])
            self._compile = compiling_pays(self.trainer, self.backbone, pixels)
        if self._compile:
            cuda_graphs = uses_cuda_graphs(self.trainer)
            self._compiled_step = CompiledStep(
                self.backbone, self.regularizer, self.data.batch_size, cuda_graphs
            )

    def on_train_epoch_start(self) -> None:
        # Dropout draws from the global generator. Seeding it here makes a resume repeat it.
        seed = derive_seed(self.data.seed, "dropout", self.current_epoch, self.global_rank)
        torch.manual_seed(seed)
        self.row.start(self.current_epoch)

    def training_step(self, batch_and_shard: tuple[Batch, Shard], batch_idx: int) -> Tensor:
        batch, shard = batch_and_shard
        generator = seeded_generator(
            self.data.seed, "step", self.current_epoch, batch_idx, device=self.device
        )
        dtype = cast(torch.dtype, self.dtype)
        batch, augment = apply_recipe(
            self.data, self.soft_labels, batch, generator, shard, dtype, self.current_epoch
        )
        step = Step(self.global_step / self.total_steps, generator, augment, shard)
        if self._compiled_step:
            losses = self._compiled_step(batch, step)
        else:
            with convolutions_for(self.trainer, self.backbone, self.fast_math):
                losses = self.regularizer(self.backbone, batch, step)
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.row.add_step(batch_idx, losses, shard, rate)
        return losses.total * shard.weight

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        trainer = self.trainer
        if trainer.global_step == self.total_steps:
            stop_despite_minimums(trainer)
        if trainer.should_stop:
            # Evaluate the final weights, even in mid-epoch or between two scheduled evaluations.
            trainer.check_val_every_n_epoch = 1
        if (batch_idx + 1) % STEPS_BETWEEN_LOSS_CHECKS == 0:
            self.row.require_finite_loss()

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._end_training_pass()

    def on_train_epoch_end(self) -> None:
        self._end_training_pass()
        self.record(self.row.training)

    def _end_training_pass(self) -> None:
        """Sum up the epoch's training, once, before any evaluation or checkpoint."""
        if not self.row.training:
            self.row.end_training()
            if self.trainer.world_size > 1:  # Without SyncBatchNorm, the ranks' statistics differ.
                share_buffers_of_first_rank(self)

    def validation_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        images, labels = batch
        logits = self.evaluate(images)
        self.row.outputs.add(logits, labels)
        return logits

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        return self.validation_step(batch, batch_idx)

    def predict_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        return self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self.record(score_split("heldout", *self.row.outputs.gather()))

    def on_test_epoch_start(self) -> None:
        self.row.start(self.current_epoch)

    def on_test_epoch_end(self) -> None:
        self.record(score_split("test", *self.row.outputs.gather()))

    def on_predict_epoch_end(self) -> None:
        self.row.outputs.gather()  # All ranks must gather while the process group is there.
