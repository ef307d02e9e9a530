site_name: gtree
docs_dir: docs/site
site_dir: build/site
use_directory_urls: false
strict: true
exclude_docs: |
  /hooks.py
  /check.py
  __pycache__
extra_css: [style.css]
hooks: [docs/site/hooks.py]
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
markdown_extensions: [tables, pymdownx.superfences]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: ["docs/site/hooks.py:PlainRoles"]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: public
            members_order: alphabetical
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: false
            show_signature_annotations: true
            show_source: false
            separate_signature: true
nav:
  - README.md
  - Tutorials:
      - docs/tutorial.md
      - docs/own-cells.md
      - docs/tutorial-plans.md
      - docs/tutorial-clauses.md
      - docs/from-dgl.md
  - How to:
      - docs/training.md
      - docs/files.md
      - docs/own-input.md
      - docs/own-models.md
      - docs/compare.md
      - docs/spans.md
      - docs/targets.md
      - docs/notations.md
      - docs/formulas.md
      - docs/json.md
      - docs/plans.md
      - docs/code.md
      - docs/circuits.md
      - docs/learned-trees.md
      - docs/dependency-parsing.md
      - docs/clauses.md
      - docs/treeheap.md
      - docs/parsing.md
      - docs/word-problems.md
      - docs/predinet.md
      - docs/pictures.md
      - docs/pyg.md
      - docs/scale.md
      - docs/shipping.md
      - examples/README.md
  - Reference:
      - docs/graphs.md
      - docs/layers.md
      - docs/transforms.md
      - docs/model-folders.md
      - CHANGELOG.md
      - docs/reference/gtree.md
      - docs/reference/nn.md
      - docs/reference/graph.md
      - docs/reference/transforms.md
      - docs/reference/tasks.md
      - docs/reference/training.md
      - docs/reference/datasets.md
      - docs/reference/others.md
  - Data sets:
      - datasets/README.md
      - datasets/sst.md
      - datasets/sick.md
      - datasets/reviews.md
      - datasets/spans.md
      - datasets/formulas.md
      - datasets/epfl.md
      - datasets/plans.md
      - datasets/ud.md
      - datasets/treebanks.md
      - datasets/problems.md
      - datasets/relations-game.md
      - datasets/generated.md
  - Scores:
      - docs/when-trees-help.md
      - docs/accuracy.md
      - docs/treeheap-scores.md
      - docs/predinet-scores.md
      - docs/speed.md
  - For maintainers:
      - docs/development.md
      - docs/batch-walkthrough.md
      - docs/compiler.md
      - docs/gpu-kernel.md
