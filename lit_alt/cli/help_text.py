"""The text of --help."""

SUMMARIES = {
    "fit": "Train. Run again on the same folder, it resumes.",
    "validate": "Held-out error and bound terms of a trained run.",
    "test": "Test error of a trained run.",
    "predict": "Label a folder of images, or the test split, with a trained run, into a CSV file.",
    "analyze": "Every bound term of a finished run, at full budget, with figures.",
    "sweep": "Run a grid of experiments: here, on SLURM, or through W&B agents.",
    "table": "Mean and standard deviation over seeds, beside the published figures.",
    "report": "One self-contained HTML page for a run or a sweep.",
    "dashboard": "Create the W&B workspace.",
    "init": "Copy experiments/ and configs/ into a folder, to edit.",
}

FIT_KEYS = """\
  --config FILE               An experiment. Later files, then flags, override earlier files
  --run_dir DIR               The run's folder; by default one under runs/, named for the settings
  --seed_everything N
  --data.root DIR             Where the data is, or is downloaded to
  --data.image_size N         With custom.yaml: the side that your images are scaled to
  --data.batch_size N         Over all ranks together
  --data.train_size N         Class-balanced subsets; also test_size and labelled_size
  --data.val_size N           Training images to hold out, in place of the test split
  --data.label_noise P        The chance that a training label is replaced by a random one
  --model.backbone.depth N    Also width, variant and dropout
  --model.regularizer CLASS   Standard, SingleCutout, DualCutout, PiModel, VAT, Stability,
                              DiscrepancyPenalty, VariationPenalty, or an import path
  --model.optimizer.lr X
  --model.compile true|false
  --bounds.every_n_epochs N   0 turns the bound terms off
  --trainer.max_epochs N      The learning-rate schedule stretches to fit
  --trainer.devices N         DDP on N devices; every other Trainer argument works the same way"""

EVALUATION_KEYS = """\
  --run_dir DIR               The run to evaluate, with the settings it was trained with
  --ckpt_path FILE            Or a checkpoint of it
  --data.root DIR             If the data has moved
  --data.test_size N          A class-balanced subset
  --trainer.devices N"""

PREDICT_KEYS = f"""\
{EVALUATION_KEYS}
  --images DIR                Label the images in this folder, in place of the test split
  --out FILE.csv              By default predictions.csv in the run's folder"""

ANALYZE_KEYS = """\
  --data.root DIR             If the data has moved
  --bounds.gamma X            Also delta, clip and cutout_size. By default the run's own
  --bounds.variation_images N Held-out images for V[f_y]. Fewer is faster"""


def overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in SUMMARIES.items())
    return (
        "usage: python -m lit_alt COMMAND [--key value ...]\n\n"
        "example: python -m lit_alt fit --config experiments/quickstart.yaml\n\n"
        f"commands:\n{commands}\n\n"
        "COMMAND --help lists its common keys."
    )


def command_help(name: str) -> str:
    example, keys = "--run_dir runs/my_run", EVALUATION_KEYS
    if name == "fit":
        example, keys = "--config experiments/cifar100_dual.yaml --trainer.max_epochs 30", FIT_KEYS
    if name == "predict":
        example, keys = "--run_dir runs/my_run --images new_photos", PREDICT_KEYS
    if name == "analyze":
        example, keys = "runs/my_run", ANALYZE_KEYS
    return (
        f"{SUMMARIES[name]}\n\n"
        f"example: python -m lit_alt {name} {example}\n\n"
        f"common keys:\n{keys}\n\n"
        "--print_config shows every key with its value after all merging.\n"
        "--model.regularizer.help CLASS describes a class's arguments; so does --data.help CLASS."
    )
