"""Evidence from the GPU's side: a stopped device, a core, or the sanitizer's log."""
