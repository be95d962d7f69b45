site_name: Example
nav: [index.md, about.md]
