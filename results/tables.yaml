# The generated tables of docs/results.md. `python -m studies.results publish` writes an entry NAME
# between the lines <!-- results: NAME --> and <!-- end of results -->.
#
#   file         The CSV file in this folder, without .csv. By default NAME.
#   where        Keeps the runs whose columns have these values.
#   figure       The text of a figure, which is drawn as docs/figures/NAME.png. `title` heads it.
#   kind         means (the default), or measures, which ranks every measure against the gap.
#
# For means:
#   rows         Each row's name, and the values of columns that pick the seeds of one experiment.
#   columns      A list of columns, or a mapping from headings to them. By default the test error
#                and time/train_minutes.
#   pairs        Pairs of rows' names. The second is subtracted from the first, seed by seed.
#   differences  The metrics to subtract, by default test/error. The figure shows the first.

short_recipe:
  rows:
    CIFAR-10: {run: cifar10_short_two_cores}
    CIFAR-10, on one core: {run: cifar10_short}
    CIFAR-10, in bfloat16: {run: cifar10_short_bfloat16}
    CIFAR-100: {data: CIFAR-100}
    CIFAR-10, airbench's settings: {data.batch_size: 2000}
  columns:
    Epochs: trainer.max_epochs
    Test views: model.test_views
    Test error (%): test/error
    Minutes of training: time/train_minutes
    Hardware: hardware

cutout_cifar10:
  title: CIFAR-10, 10,000 images
  figure: Each arm's test error, for each seed and as a mean
  rows:
    Standard: {method: Standard}
    Single-cutout: {method: Single-cutout}
    Control: {model.regularizer.weight: 0}
    Dual-cutout: {model.regularizer.weight: 0.5}
  columns:
    Test error with flip (%): test/error
    Training error (%): bound/zero_one/train
    Gap (points): gap/zero_one
    Variation: variation/cutout/total
    Minutes of training: time/train_minutes
  pairs:
    - [Control, Single-cutout]
    - [Dual-cutout, Control]
    - [Dual-cutout, Single-cutout]
    - [Dual-cutout, Standard]
    - [Single-cutout, Standard]
  differences: [test/error, gap/zero_one, variation/cutout/total]

cutout_tuning:
  rows:
    Standard: {method: Standard}
    Single-cutout, size 8: {method: Single-cutout, model.regularizer.size: 8}
    Single-cutout, size 16: {method: Single-cutout, model.regularizer.size: 16}
    Dual-cutout, size 8, weight 0.5: {model.regularizer.weight: 0.5}
    Dual-cutout, size 8, weight 2: {model.regularizer.weight: 2}
  columns:
    Validation error (%): heldout/error
    Training error (%): bound/zero_one/train

few_labels_cifar10:
  title: CIFAR-10, 1,000 labels
  figure: Each method's test error, for each seed and as a mean
  rows:
    Supervised: {method: Standard}
    Dual-cutout: {method: Dual-cutout (text)}
    Π-model: {method: Π-model}
    VAT: {method: VAT}
    FixMatch: {method: FixMatch}
  columns:
    Steps: steps
    Test error with flip (%): test/error
    Minutes of training: time/train_minutes
  pairs:
    - [Dual-cutout, Supervised]
    - [Π-model, Supervised]
    - [VAT, Supervised]
    - [FixMatch, Supervised]

few_labels_tuning:
  rows:
    Supervised, 4,800 steps: {method: Standard, steps: 4800}
    Supervised, 9,600 steps: {method: Standard, steps: 9600}
    Supervised, 19,200 steps: {method: Standard, steps: 19200}
    Dual-cutout, weight 0.1: {model.regularizer.weight: 0.1}
    Dual-cutout, weight 1: {method: Dual-cutout (text), model.regularizer.weight: 1}
    Dual-cutout, weight 3: {model.regularizer.weight: 3}
    Π-model, weight 10: {model.regularizer.weight: 10}
    Π-model, weight 30: {model.regularizer.weight: 30}
    Π-model, weight 100: {model.regularizer.weight: 100}
    VAT, radius 0.125: {model.regularizer.radius: 0.125}
    VAT, radius 0.5: {model.regularizer.radius: 0.5}
    VAT, radius 2: {model.regularizer.radius: 2}
    FixMatch, threshold 0.45: {model.regularizer.threshold: 0.45}
    FixMatch, threshold 0.6: {model.regularizer.threshold: 0.6}
    FixMatch, threshold 0.75: {model.regularizer.threshold: 0.75}
  columns:
    Validation error (%): heldout/error
    Minutes of training: time/train_minutes

measures_short:
  kind: measures
  title: CIFAR-10, 4,000 images
  figure: The three scores of each measure, beside the best setting and chance
