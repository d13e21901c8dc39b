"""Makes a bundle: data sets, the priors, the critic, ONNX export and studies."""
