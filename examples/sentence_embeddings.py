"""Tag texts by their words and their meaning: text and a frozen encoder's vectors, side by side.

    pip install pandas onnxruntime "tokenizers>=1" huggingface_hub
    python examples/sentence_embeddings.py export.csv [--rows 2000]

The file has the columns "text" and "tags", oldest first. The encoder (23 MB) is downloaded once.
"""

import argparse
from functools import cache, lru_cache

import joblib
import numpy as np
import onnxruntime
import pandas as pd
from huggingface_hub import hf_hub_download
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tokenizers import Tokenizer

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_tags
from drift_sklearn.learners import OnlineLogistic

ENCODER = "Xenova/all-MiniLM-L6-v2"
COLUMNS = pd.RangeIndex(384).map("meaning {}".format)


@cache  # it lives outside the model, so it is never copied, refitted or saved
def load_encoder():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one short text is too little to share out
    path = hf_hub_download(ENCODER, "onnx/model_quantized.onnx")
    return Tokenizer.from_pretrained(ENCODER).compile(), onnxruntime.InferenceSession(path, options)


@lru_cache(50_000)  # a text that was served is not encoded again when its tags come
def embed(text):
    """Encode one text at a time, since a quantised model's vectors would depend on the batch."""
    tokenizer, network = load_encoder()
    ids = np.array([tokenizer.encode(text, padding=None).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    vector = network.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


def with_vectors(texts):
    texts = list(texts)
    frame = pd.DataFrame(np.array([embed(text) for text in texts]), columns=COLUMNS)
    return frame.assign(text=texts)


def new_tagger():
    pipeline = make_pipeline(FunctionTransformer(with_vectors), OnlineLogistic())
    return DriftAwareMultiLabel(pipeline, threshold="f1_micro")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--rows", type=int, default=2000, help="how many of the last rows to use")
    arguments = parser.parse_args()
    history = load_tags(arguments.path, text="text", tags="tags")
    texts, tags = history.data[-arguments.rows :], history.target[-arguments.rows :]

    words_alone = DriftAwareMultiLabel(threshold="f1_micro")
    for name, model in (("words alone", words_alone), ("words and vectors", new_tagger())):
        half = len(tags) // 2
        model.fit(texts[:half], tags[:half])
        joblib.dump(model, "tagger.joblib")
        model = joblib.load("tagger.joblib")
        for start in range(half, len(tags), 50):
            rows = slice(start, start + 50)
            ids = range(len(tags))[rows]
            model.monitor(texts[rows], ids=ids)
            model.partial_fit(texts[rows], tags[rows], ids=ids)
        print(f"Micro-F1 with {name}: {model.report().recent_score:.3f}")
    print(f"Encoded {embed.cache_info().misses} texts for {len(tags)} rows.")


if __name__ == "__main__":
    main()
