"""Tools for workflows, containers, builds and deployments."""
