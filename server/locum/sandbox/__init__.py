"""Python kernels confined by bubblewrap. Whatever a kernel sends or leaves in its folder is untrusted."""
