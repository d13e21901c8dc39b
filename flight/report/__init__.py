"""Offline HTML reports: `page` lays out `plots` and a 3D `scene`. Nothing here simulates."""
