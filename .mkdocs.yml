site_name: olsformula
site_dir: .site
use_directory_urls: false
exclude_docs: "*.py"
theme:
  name: material
  font: false
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            filters: ["!^_"]
            docstring_options: {warn_missing_types: false}
nav:
  - Tutorial: index.md
  - Formulas: formulas.md
  - Coming from R: from-r.md
  - Coming from statsmodels: from-statsmodels.md
  - Assumptions: assumptions.md
  - Large data: large-data.md
  - Differences from R: differences.md
  - Speed and accuracy: performance.md
  - Architecture: architecture.md
  - Reference: reference.md
