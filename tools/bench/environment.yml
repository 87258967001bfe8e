# The Python peers, the parity checks and the fixture generator. The product needs none of this.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=16.2.0 # for torch.compile
  - pip
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - time
  - pip:
      - bert-score==0.3.13
      - bitsandbytes==0.51.0
      - captum==0.9.0
      - ctranslate2==4.9.6
      - lime==0.2.0.1
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - openpyxl==3.1.5
      - pandas==3.1.2
      - peft==0.22.0
      - protobuf
      - pyarrow
      - scikit-learn==1.10.0
      - sentencepiece==0.2.3
      - shap==0.55.0
      - transformers==5.27.1
      - xxhash
