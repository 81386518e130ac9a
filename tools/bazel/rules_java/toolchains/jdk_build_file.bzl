"""Loaded by Bazel in every workspace. This one has no Java, so there is nothing to set up."""

JDK_BUILD_TEMPLATE = ""
