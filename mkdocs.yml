site_name: polars_eval
site_description: Evaluation metrics, honest intervals and model comparison for Polars
use_directory_urls: false

nav:
  - index.md
  - Guides:
      - intervals.md
      - timing.md
      - detection.md
      - regression.md
      - model-selection.md
      - curves.md
      - reports.md
      - command-line.md
      - scaling.md
      - cluster.md
      - custom-metrics.md
      - migrating.md
  - Reference:
      - conventions.md
      - catalogue.md
      - reference.md
      - benchmarks.md
      - architecture.md
      - changelog.md

validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.top]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks: [scripts/docs_home.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # A docstring describes only the parameters that are particular to it.
            docstring_options: { warnings: false }
            extensions: [scripts/docs_extension.py]
            separate_signature: true
            show_signature_annotations: true
            show_source: false
            show_root_heading: true
