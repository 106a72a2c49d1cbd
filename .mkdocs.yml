site_name: olsformula
site_dir: .site
use_directory_urls: false
exclude_docs: "*.py"
theme: {name: mkdocs, color_mode: auto, highlightjs: false, navigation_depth: 3}
validation: {links: {anchors: warn}}
extra_css: [site.css]
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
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
  - Start: [index.md, from-r.md, from-statsmodels.md]
  - Fit a model: [formulas.md, glm.md, grouped.md, panels.md, large-data.md]
  - Use a fit: [assumptions.md, standard-errors.md, effects.md, selection.md, reporting.md, saving.md]
  - Look up: [methods.md, reference.md, differences.md, performance.md, architecture.md]
