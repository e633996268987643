"""MindSpore's import paths and 1.x names, and the `mindspore` name for `jaxms run`."""
