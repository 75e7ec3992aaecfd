"""What can befall a run. $FAULT is "NAME STEP [RANK]", so that the command stays the same."""

import io
import os
import signal
import time
from pathlib import Path

import torch
from lightning.pytorch import Callback

SLOW_S = 7


class Fault(Callback):
    def on_before_backward(self, trainer, pl_module, loss):
        if _fault(trainer, trainer.global_step + 1) == "nan_gradient":
            loss.register_hook(lambda gradient: gradient * torch.nan)

    def on_train_batch_start(self, trainer, pl_module, *_):
        if _fault(trainer, trainer.global_step + 1) == "nan_loss":
            pl_module.backbone.register_forward_hook(lambda _, __, logits: logits * torch.nan)

    def on_train_batch_end(self, trainer, *_):
        match _fault(trainer, trainer.global_step):
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "frozen":  # Its connections stay open, like those of a machine that has vanished.
                os.kill(os.getpid(), signal.SIGSTOP)
            case "slow":
                time.sleep(SLOW_S)
            case "killed_writing":
                torch.save = _dying_halfway(torch.save)
            case "disk_full":
                import resource

                resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
            case "read_only":
                Path(trainer.default_root_dir, "checkpoints").chmod(0o555)

    def on_test_batch_start(self, trainer, *_):
        if _fault(trainer, trainer.global_step) == "terminated_testing":
            os.kill(os.getpid(), signal.SIGTERM)


def _fault(trainer, step):
    words = os.environ.get("FAULT", "none 0").split()
    rank = int(words[2]) if len(words) > 2 else 0
    return words[0] if (int(words[1]), rank) == (step, trainer.global_rank) else None


def _dying_halfway(save):
    def save_half(contents, file, **options):
        save(contents, whole := io.BytesIO(), **options)
        if isinstance(file, io.BytesIO):  # A message to another rank.
            return file.write(whole.getvalue())
        file.write(whole.getvalue()[: whole.tell() // 2])
        file.flush()
        return os.kill(os.getpid(), signal.SIGKILL)

    return save_half
