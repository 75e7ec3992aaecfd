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
    CIFAR-10: {data: CIFAR-10}
    CIFAR-100: {data: CIFAR-100}
  columns:
    Test error with flip (%): test/error
    Minutes of training: time/train_minutes
