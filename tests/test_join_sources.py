"""Files share a translation unit only where that changes the meaning of no name."""

from pathlib import Path

import pytest

from tools.bazel.join_sources import Source, group


@pytest.fixture
def units(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cc").mkdir()
    Path("cc/inner.h").write_text("namespace ours {\nint Size(int x);\nclass Node { int Rank(); };\n}\n")
    Path("cc/outer.h").write_text('#include "cc/inner.h"\n')

    def count(*texts):
        for number, text in enumerate(texts):
            Path(f"{number}.cc").write_text(text)
        return len(group([Source(f"{number}.cc") for number in range(len(texts))]))

    return count


def private(code):
    return f"namespace ours {{\nnamespace {{\n{code}\n}}\n}}\n"


@pytest.mark.parametrize(
    "declaration",
    [
        "std::function<void(int)> Name(double x) { return {}; }",
        "template <typename T>\nconst T& Name(const T& x) { return x; }",
        "struct Name : Base {};",
        "using Name = int;",
        "constexpr int kOther = 1'000, Name = 2;",
        "constexpr char Name[] = {'{'};",
        "enum Kind { kFirst, Name };",
        "enum class Name { kFirst };",
        'const char* text = "{ //"; /* { */ int Name;',
    ],
)
def test_files_with_a_private_name_in_common_stay_apart(units, declaration):
    assert units(private(declaration), private("int Name(int x) { return x; }")) == 2


def test_a_private_name_stays_away_from_a_public_one(units):
    assert units(private("int Size(double x);"), '#include "cc/outer.h"\n') == 2


@pytest.mark.parametrize("line", ["#define EIGEN_USE_THREADS", "using namespace std;"])
def test_a_file_that_would_reach_into_others_stays_alone(units, line):
    assert units(f"{line}\n", private("int a;"), private("int b;")) == 2


def test_members_locals_and_public_definitions_keep_no_files_apart(units):
    defines = '#include "cc/outer.h"\nnamespace ours {\nint Size(int x) { int count = x; return count; }\n}\n'
    calls = '#include "cc/outer.h"\n' + private("int Rank(int x) { int count = Size(x); return count; }")
    assert units(defines, calls) == 1
