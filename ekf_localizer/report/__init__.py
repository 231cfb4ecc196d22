"""report.html. Charts hold only our own words; users' names go into the page, as text."""
