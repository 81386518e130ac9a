"""What the tests of verification share."""

from models.saving import frozen

WRONG = "rename_op(old_op_name=Relu, new_op_name=Tanh)"


def verdict(path, **options):
    return frozen(path, verify=True, **options).report.verification
