"""The interfaces that a device or an expectation implements, ours and a third party's alike."""
