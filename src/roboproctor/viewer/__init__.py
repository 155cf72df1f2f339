"""Reports as tables, charts and pages; and the server behind `roboproctor view`."""
