# llama.cpp's server, and what converts a small model for it. The product needs none of this.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gguf=0.17.1
  - huggingface_hub
  - llama.cpp=9222=cpu_mkl*
  - ml_dtypes
  - python=3.12
  - safetensors
