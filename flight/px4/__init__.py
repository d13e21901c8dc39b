"""The link to PX4. NED and FRD exist only in this package."""
