"""Random recurrent models from the real frameworks, compared with their IRs on OpenVINO. See README.md."""
