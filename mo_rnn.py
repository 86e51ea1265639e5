"""Launcher for a checkout: python mo_rnn.py --input_model m.onnx"""

from mo_rnn.cli import run

if __name__ == "__main__":
    run()
