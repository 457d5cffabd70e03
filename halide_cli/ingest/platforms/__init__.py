"""What a platform's export needs beyond its preset's keys: `dataset.platform`."""
