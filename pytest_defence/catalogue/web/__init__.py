"""Tools for JavaScript, TypeScript, CSS and HTML, and the other linters that come from npm."""
