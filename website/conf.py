"""Sphinx's settings. `build.py` gathers the pages."""

project = "Images into TFRecords"
html_title = project
extensions = ["myst_nb", "sphinx_copybutton", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "website.cells"]
exclude_patterns = ["downloads"]  # notebooks to hand out, and not to render

nb_execution_mode = "off"  # the stored outputs are the tested ones
myst_heading_anchors = 4
smartquotes = False  # an argument's value must stay as it can be pasted

default_role = "code"  # the docstrings put code between single backticks
autodoc_typehints = "none"  # the annotations use private aliases, and the docstrings say it in words
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_js_files = ["search.js", "small_screens.js"]
pygments_style = "github-light-high-contrast"
pygments_dark_style = "github-dark-high-contrast"
html_copy_source = False
html_show_copyright = False
copybutton_selector = "div:not(.output) > div.highlight > pre"  # code, and not what it has printed
