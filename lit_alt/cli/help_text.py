"""The text of --help."""

SUMMARIES = {
    "fit": "Train. Run again on the same folder, it resumes.",
    "validate": "Held-out error and bound terms of a trained run.",
    "test": "Test error of a trained run.",
    "predict": "Label a folder of images, or the test split, with a trained run, into a CSV file.",
    "export": "Write a trained network as a program that needs only PyTorch.",
    "analyze": "Every bound term of a finished run, at full budget, with figures.",
    "measure": "Compute generalization measures on finished runs, and keep them there.",
    "certify": "Bound a finished run's true error, with no held-out label.",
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
  --data.train_size N         A subset to train on; also test_size and labelled_size
  --data.val_size N           Training images to hold out, in place of the test split
  --data.label_noise P        The chance that a training label is replaced by a random one
  --data.split_seed N         Draws the subsets, splits and noise; by default the run's seed
  --data.resize N             Scale each batch, as for a pretrained network; also mean and std
  --model.init_from PATH      Start from a run's folder, or from a file of weights
  --model.backbone.depth N    Also width, variant and dropout
  --model.regularizer CLASS   Standard, SingleCutout, DualCutout, PiModel, VAT, MeanTeacher,
                              FixMatch, Stability, DiscrepancyPenalty, VariationPenalty, or an
                              import path
  --model.optimizer CLASS     SGD, AdamW, SAM, MuonSGD or another; its rate is model.optimizer.lr
  --model.param_groups.LABEL.params norms|biases|head|GLOB
                              A group of weights. Its other keys, such as lr, go to the optimizer
  --model.lr_schedule cosine  Or linear, in place of steps; also lr_warmup, as a fraction of the run
  --model.test_views flip     Average the logits over mirror images; or flip_shift, for six views
  --model.mixup ALPHA         Also cutmix and label_smoothing
  --data.policy trivial|rand  TrivialAugment or RandAugment
  --model.compile true|auto   Or add --config configs/fast.yaml, which suits the device
  --bounds.measures [A,B]     Generalization measures to record, such as path_norm
  --bounds.every_n_epochs N   0 turns the bound terms off
  --checkpoint_minutes N      The least time between two checkpoints; by default every epoch
  --harmless_edits HASHES     Go on with a run whose code was edited; its refusal gives HASHES
  --trainer.max_epochs N      The learning-rate schedule stretches to fit
  --trainer.devices N         DDP on N devices; every other Trainer argument works the same way"""

EVALUATION_KEYS = """\
  --run_dir DIR               The run to evaluate, with the settings it was trained with
  --ckpt_path FILE            Or a checkpoint of it
  --data.root DIR             If the data has moved
  --model.init_from FILE      With --config FILE and a new --run_dir: a network trained elsewhere
  --data.test_size N          A class-balanced subset
  --trainer.devices N"""

TEST_KEYS = f"""\
{EVALUATION_KEYS}
  --images DIR_OR_FILE        Test on these labelled images, in place of the test split. A file
                              is an .npz, or an .npy beside its labels
  --name NAME                 Keep their scores with the run, as test/NAME/error and so on"""

PREDICT_KEYS = f"""\
{EVALUATION_KEYS}
  --images DIR                Label the images in this folder, in place of the test split
  --out FILE.csv              By default predictions.csv in the run's folder"""

EXPORT_KEYS = """\
  RUN                         A trained run. Or give a checkpoint of it as --ckpt_path FILE
  --out DIR                   For model.pt2 and model.json. By default RUN/export"""

ANALYZE_KEYS = """\
  --data.root DIR             If the data has moved
  --bounds.gamma X            Also delta, clip and cutout_size. By default the run's own
  --bounds.variation_images N Held-out images for V[f_y]. Fewer is faster"""

MEASURE_KEYS = """\
  DIR                         A run, a sweep, or any folder with runs
  --bounds.measures [A,B]     Built-in names, or import paths of your own classes. By default the
                              run's own list, or else every built-in that needs no download
  --config FILE               A file that sets bounds.measures
  --data.root DIR             If the data has moved"""

CERTIFY_KEYS = """\
  RUN                         A finished run. The certificate goes to certificate.json there
  --surrogate NAME_OR_RUN     A pretrained encoder, by default facebook/dinov2-small, or a run
  --images DIR                Unlabelled images, in place of the run's held-out images
  --delta D                   The probability with which the bound may fail: 0.05
  --max_images N              The most images to fit on, to count on and to compare on
  --encoder_size N            The side to which images are scaled for the encoder: 224
  --data.root DIR             If the data has moved"""

SWEEP_KEYS = """\
  --config FILE               A sweep file: experiments, seeds, overrides and grid
  --out DIR                   By default runs/ and the file's name. Repeated there, a sweep resumes
  --dry_run                   Check every run, print the count and the compute, and write nothing
  --seeds 3,4                 In place of the file's. Runs that DIR already holds are kept
  --launcher local|slurm|wandb
  --slots N                   Runs at a time. By default one for each GPU, or one on the CPU
  --slurm.partition NAME      Or any other option of sbatch. --slurm.time is in minutes
  --run NAME                  Train only this run, in the foreground, as a W&B agent does
  --data.root DIR             Or any other key of fit, for all runs"""

VIEW_KEYS = """\
  --metric KEY                Any recorded value in place of the test error. Repeat it for more
  --by KEY                    A setting that makes rows, not separate tables: model.optimizer
  --label OLD NEW             Rename a row or a table, or a part of its name between commas
  --only PART                 Only the tables with this part in their name: CIFAR-10"""

TABLE_KEYS = f"""\
  DIR                         A sweep, a run, or any folder with runs at any depth
  --format NAME               terminal (the default), markdown, csv, latex, or a bare tabular
  --rank                      Score every measure against the gap
{VIEW_KEYS}"""

REPORT_KEYS = f"""\
  DIR                         A run, finished or not, a sweep, or any folder with runs
  --out FILE.html             By default report.html in DIR
  --out FILE.pdf              Only the figure of test errors and gaps; also .png and .svg
  --figure NAME               Or only seeds, gap, curves, setting, tuning or ranking
  --x KEY                     The setting along --figure setting, such as data.train_size
  --term KEY                  What the gap is plotted against: variation/cutout/total
{VIEW_KEYS}"""

DASHBOARD_KEYS = """\
  DIR                         Also log the test errors of these runs, as a W&B table
  --project NAME              By default WANDB_PROJECT, or lit_alt
  --entity NAME               By default WANDB_ENTITY, or your account's"""

INIT_KEYS = """\
  DIR                         It is made if need be, and no file in it is overwritten. Commands
                              that you run there read its files in place of the packaged ones"""

ABOUT_CONFIGS = """

--print_config shows every key with its value after all merging.
--model.regularizer.help CLASS describes a class's arguments; so does --data.help CLASS."""

# Each command's example and its keys.
DETAILS = {
    "fit": ("--config experiments/cifar100_dual.yaml", FIT_KEYS + ABOUT_CONFIGS),
    "validate": ("--run_dir runs/my_run", EVALUATION_KEYS + ABOUT_CONFIGS),
    "test": ("--run_dir runs/my_run", TEST_KEYS + ABOUT_CONFIGS),
    "predict": ("--run_dir runs/my_run --images new_photos", PREDICT_KEYS + ABOUT_CONFIGS),
    "export": ("runs/my_run --out my_model", EXPORT_KEYS),
    "analyze": ("runs/my_run", ANALYZE_KEYS + ABOUT_CONFIGS),
    "measure": ("runs/my_sweep --bounds.measures '[path_norm,flatness]'", MEASURE_KEYS),
    "certify": ("runs/my_run", CERTIFY_KEYS),
    "sweep": ("--config experiments/table1.yaml --data.root data", SWEEP_KEYS),
    "table": ("runs/table1 --format markdown", TABLE_KEYS),
    "report": ("runs/table1", REPORT_KEYS),
    "dashboard": ("runs/table1", DASHBOARD_KEYS),
    "init": ("my_project", INIT_KEYS),
}


def overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in SUMMARIES.items())
    return (
        "usage: python -m lit_alt COMMAND [--key value ...]\n\n"
        "example: python -m lit_alt fit --config experiments/quickstart.yaml\n\n"
        f"commands:\n{commands}\n\n"
        "COMMAND --help lists its common keys. --traceback shows where an error was raised."
    )


def command_help(name: str) -> str:
    example, keys = DETAILS[name]
    usage = f"example: python -m lit_alt {name} {example}"
    return f"{SUMMARIES[name]}\n\n{usage}\n\ncommon keys:\n{keys}"
