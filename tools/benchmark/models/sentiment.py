"""DistilBERT, fine-tuned on SST-2, and generated film reviews for it. Call these in a child process only."""

import os
import random
from pathlib import Path

import numpy as np
import tensorflow as tf

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

# fmt: off
SUBJECTS = (
    "the plot", "the acting", "this sequel", "her performance", "the soundtrack", "the dialogue", "the final act",
    "the camera work", "his first feature", "the script", "the editing", "this documentary", "the cast", "the humour",
)
VERDICTS = (
    "is wonderful", "is a mess", "drags on and on", "never gets going", "is quietly moving", "is fine, I suppose",
    "works better than it should", "is not bad", "could have been worse", "is hard to love", "stays with you for days",
    "is neither good nor terrible", "feels familiar", "is strange", "tries very hard", "has its moments",
    "is an insult to the audience", "takes real risks", "is much as you would expect", "left me cold",
    "is sharp and funny", "is slow", "is dark and demanding", "will please the fans", "is rather less than great",
)
FORMS = (
    "{a} {x}.", "{a} {x}, but {b} {y}.", "Although {a} {x}, {b} {y}.", "{a} {x} and {b} {y}.",
    "Some will say that {a} {x}; to me, {b} {y}.", "For the first hour {a} {x}.", "I was told that {a} {x}.",
)
# fmt: on


def sentences(count: int) -> list[str]:
    """All different. Many are lukewarm or mixed, so that the model's label is not a foregone conclusion."""
    chance, found = random.Random(0), dict[str, None]()
    while len(found) < count:
        (a, b), (x, y) = chance.sample(SUBJECTS, 2), chance.sample(VERDICTS, 2)
        found[chance.choice(FORMS).format(a=a, b=b, x=x, y=y)] = None
    shuffled = list(found)
    chance.shuffle(shuffled)
    return shuffled


def write_tokens(path: Path, count: int) -> None:
    from transformers import AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(NAME)(sentences(count), padding=True, return_tensors="np")
    np.savez(path, **{key: value.astype(np.int32) for key, value in tokens.items()})


def write(path: Path) -> None:
    """A SavedModel from `input_ids` and `attention_mask` to `logits`."""
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    from transformers import TFAutoModelForSequenceClassification

    model = TFAutoModelForSequenceClassification.from_pretrained(NAME)
    inputs = [tf.TensorSpec([None, None], tf.int32, name) for name in ("input_ids", "attention_mask")]
    serve = tf.function(lambda ids, mask: {"logits": model(input_ids=ids, attention_mask=mask).logits})
    tf.saved_model.save(model, str(path), signatures=serve.get_concrete_function(*inputs))
