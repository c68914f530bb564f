"""The jobs that people sort for. Each is one task, or two, of those in csrc/ops/jobs."""
