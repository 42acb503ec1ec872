"""The engines that run the shared workloads. Each is imported only by its own trials."""
