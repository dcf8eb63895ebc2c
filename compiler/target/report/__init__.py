"""The HTML report. A back end describes its machine and some runs as a `Report`, which is plain
data, and `html` makes the page."""
