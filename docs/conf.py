project = "drift_sklearn"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "myst_parser"]
html_theme = "alabaster"
html_theme_options = {"page_width": "1250px"}
html_show_copyright = False
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    # scikit-learn generates these, with links into its own manual.
    "exclude-members": (
        "get_metadata_routing, set_fit_request, set_partial_fit_request, set_score_request"
    ),
}
numpydoc_show_class_members = False
templates_path = ["templates"]
exclude_patterns = ["templates"]
