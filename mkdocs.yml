site_name: lit_alt
site_description: Regularization and generalization bounds, in PyTorch Lightning

nav:
  - Start: [index.md, example.md, configuration.md]
  - Data: [data.md, own-images.md, label-tables.md]
  - Train: [methods.md, recipes.md, fine-tuning.md, runs.md, evaluation.md]
  - Machines: [devices.md, speed.md, docker.md]
  - Compare: [sweeps.md, tables.md, reports.md, wandb.md, paper.md]
  - Write code: [python.md, own-method.md, own-parts.md]
  - Study generalization: [bounds.md, analysis.md, measures.md, certificate.md, theory.md]
  - Reference: [results.md, timings.md, keys.md, api.md]

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  custom_dir: docs/theme
  sticky_navigation: false
  highlightjs: false # It would load from another host. Pygments colours the code instead.

exclude_docs: /theme/
extra_css: [style.css]

markdown_extensions:
  - pymdownx.betterem: {smart_enable: all} # The star of D* opens no emphasis.
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      separator: '\W' # So that lit_alt.load_run(folder) holds the word load_run.
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
