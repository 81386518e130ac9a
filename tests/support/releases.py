"""Stand-ins for an installed TensorFlow: only the files that say which release it is."""


def fake_tensorflow(site, version, distribution="tensorflow"):
    """Lays them out in `site` as that release's wheel does."""
    major, minor = map(int, version.split(".")[:2])
    files = {"__init__.py": "", "libtensorflow_framework.so.2": "", "include/tensorflow/core/public/version.h": ""}
    if minor < 20:
        header = f"#define TF_MAJOR_VERSION {major}\n#define TF_MINOR_VERSION {minor}\n"
        files["include/tensorflow/core/public/version.h"] = header
    if minor > 16:
        files["tools/pip_package/setup.py"] = f"_VERSION = '{version}'\n"
    files = {f"tensorflow/{name}": text for name, text in files.items()}
    if distribution:
        info = f"{distribution.replace('-', '_')}-{version}.dist-info"
        files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in files)
        files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {distribution}\nVersion: {version}\n"
    for name, text in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    return site / "tensorflow"
