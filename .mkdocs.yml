site_name: olsformula
site_dir: .site
use_directory_urls: false
exclude_docs: "*.py"
theme: {name: mkdocs, color_mode: auto, highlightjs: false}
markdown_extensions: [pymdownx.superfences]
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
            show_overloads: false
            separate_signature: true
            heading_level: 3
            filters: ["!^_"]
            docstring_options: {warn_missing_types: false}
nav:
  - Tutorial: index.md
  - Guides:
      - formulas.md
      - questions.md
      - from-r.md
      - from-statsmodels.md
      - assumptions.md
      - panels.md
      - grouped.md
      - large-data.md
      - saving.md
  - Reference: reference.md
  - About:
      - differences.md
      - performance.md
      - architecture.md
