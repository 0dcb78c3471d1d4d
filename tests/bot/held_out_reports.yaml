# Public reports, retold by a model so that each describes its error and does not quote it. The causes are
# model-labelled. `source` is the thread on GitHub, whose authors have the credit for the report.
# These were set aside, by a hash of `source`, before the rules were tuned. Do not tune on them.
- source: Steffenhir/GraXpert/issues/84
  cause: cuda_libs
  title: "Background calculation fails on Kubuntu 23.04"
  body: >-
    The calculation stops as soon as it reaches the first convolution. According to the log, my cuDNN (8.5,
    from the distribution) is older than the 8.6 that the program was built with. Could you build against
    something less recent?
- source: tensorflow/tensorflow/issues/43947
  cause: cuda_libs
  title: "Nightly and CUDA 11.1"
  body: >-
    All the CUDA libraries load except cusolver: it looks for version 10 of that one and the 11.1 toolkit
    only ships version 11. So everything ends up on the CPU. Is a symlink safe here?
- source: telescope-proj/lgproxy/issues/7
  cause: cpu_avx
  title: "Does this need AVX2?"
  body: >-
    It starts on my Ryzen machines and on an i5 8250U. It does not start on a Pentium Gold G5400T, and that
    is the only one of them that has neither AVX nor AVX2.
- source: Firstyear/opensuse-proxy-cache/issues/13
  cause: cpu_avx
  title: "Container stops right after starting"
  body: >-
    On two low-power Celeron boxes the container is gone within a second, status 132. On a host that has AVX
    the same image stays up. Is AVX a hard requirement?
- source: magnusoverli/opencode/issues/93
  cause: cpu_avx
  title: "Crash at startup under Proxmox"
  body: >-
    It crashes straight away in a VM left on the default kvm64 processor type. The real CPU has AVX, but
    kvm64 doesn't expose AVX to the guest.
- source: MDAnalysis/mdanalysis/issues/1300
  cause: numpy_abi
  title: "My wheel only loads with the newest numpy"
  body: >-
    When I load the wheel next to numpy 1.19.3 it stops, saying the module expects a newer version of
    numpy's C API than the one installed. With 1.22.3 it loads.
- source: avalentino/pyepr/issues/15
  cause: numpy_abi
  title: "numpy 2 causes import failure"
  body: >-
    A plain install brings numpy 2 along, and at import time it complains that the dtype struct is 88 bytes
    where it expected 96. Is it possible to support numpy 2?
- source: nucleic/kiwi/issues/69
  cause: windows_dll
  title: "Fails on a clean Windows 10"
  body: >-
    On a freshly installed Windows 10, importing matplotlib dies inside your compiled extension, with a
    complaint about a DLL. The machine has no Visual C++ redistributable on it yet.
- source: classner/fertilized-forests/issues/20
  cause: windows_dll
  title: "Stuck with the Windows binaries"
  body: >-
    I unpacked the zip and ran setup.py install. When I import the package, Python tells me (in German) that
    it could not load the DLL. Do you recognise that?
- source: google-ai-edge/mediapipe/issues/5117
  cause: python_unsupported
  title: "Nothing to install on 3.12"
  body: >-
    I upgraded to Python 3.12.0 and now pip finds nothing to install for mediapipe. On my other laptop, with
    3.11, the same command works.
- source: google-ai-edge/mediapipe/issues/5008
  cause: python_unsupported
  title: "Can't install with pip"
  body: >-
    Windows 11, Python 3.12. When I run pip install mediapipe it answers that no version satisfies the
    requirement, and the list of versions it shows is empty.
- source: microsoft/onnxruntime/issues/250
  cause: python_unsupported
  title: "pip install failed"
  body: >-
    On Ubuntu 18.04, pip install onnxruntime acts as if the package didn't exist, with nothing listed under
    versions. My default python is 2.7.15.
- source: ajbrock/BigGAN-PyTorch/issues/31
  cause: gpu_oom
  title: "Can it be trained with 6 GB?"
  body: >-
    I set the batch size to 8 and raised the accumulation steps, and the model still doesn't fit in GPU
    memory; it errors out on the first step.
- source: iperov/DeepFaceLab/issues/81
  cause: gpu_oom
  title: "Training stops after a few minutes"
  body: >-
    980 Ti on Windows 10. A few minutes in, it fails to allocate another 128 MB on the GPU and the training
    ends. The attached log has the details.
- source: pypa/pip/issues/5155
  cause: windows_long_path
  title: "Upgrade can't remove the old version"
  body: >-
    Our Jenkins workspace on Windows is deep in the tree. pip install --upgrade fails in the uninstall step,
    with an error that the file name or its extension is too long.
- source: pypa/pip/issues/10142
  cause: windows_long_path
  title: "Misleading error from a failed wheel build"
  body: >-
    I spent hours on an install that only said it could not build the wheel. In the end I realised that I
    keep running into the MAX_PATH limitation of Windows.
- source: tensorflow/tensorflow/issues/1578
  cause: null
  title: "Release GPU memory after computation"
  body: >-
    Even after I close the session, nvidia-smi shows nearly all of the GPU memory as taken until the process
    exits. Nothing fails, but I'd like to give it back to other users.
- source: maximecharriere/gxipy/issues/8
  cause: null
  title: "Import fails on numpy 2.3"
  body: >-
    On Windows the import stops because numpy.compat is gone. The package was written for an older numpy.
    Downgrading numpy helps.
- source: google-ai-edge/mediapipe/issues/5897
  cause: null
  title: "Can't install it together with tensorflow-gpu"
  body: >-
    Windows 10, Python 3.8. tensorflow-gpu 2.10 wants an old protobuf and mediapipe wants a new one, so pip
    can't find versions that satisfy both.
- source: rabbityl/lepard/issues/12
  cause: null
  title: "Loader worker gets killed"
  body: >-
    After running for a while a data loader worker is always killed. I have a TITAN card and 72 GB of
    memory, and the batch size is only 2. Could there be a leak?
- source: tensorflow/tensorflow/issues/24814
  cause: null
  title: "Is it installed or not?"
  body: >-
    The test command prints a tensor, but before that it says my CPU has AVX2 and FMA, which this binary
    wasn't built to use. I can't tell whether that's an error.
- source: rstudio/tensorflow/issues/411
  cause: null
  title: "Is my CPU too poor?"
  body: >-
    I have no NVIDIA GPU. When I build a model I get an error message that the binary does not use the AVX2
    instructions my processor supports. On my other laptop there's no such message.
- source: microsoft/CNTK/issues/229
  cause: null
  title: "cuDNN model on a CPU machine"
  body: >-
    I trained a conv net with cuDNN and tried to decode on a machine with no GPU, and so without cuDNN. It
    crashes in the conv node, with no message. Is the layout not implemented for CPU?
- source: SYSTRAN/faster-whisper/issues/663
  cause: null
  title: "cuBLAS and cuDNN for CUDA 12?"
  body: >-
    Before I set this up: does it need the CUDA 11 versions of cuBLAS and cuDNN, or will the CUDA 12
    libraries do? nvidia-smi says my GPU supports 12.1.
