# Public reports, retold by a model so that each describes its error and does not quote it. The causes are
# model-labelled. `source` is the thread on GitHub, whose authors have the credit for the report.
# The default rules were written with these in view.
- source: tensorflow/tensorflow/issues/35866
  cause: cuda_libs
  title: "2.1 breaks GPU discovery"
  body: >-
    On a server with eight V100s the device list is now empty, while 2.0 found all of them. It prints that
    some of the GPU libraries could not be opened and that it is skipping the devices.
- source: tensorflow/tensorflow/issues/60503
  cause: cuda_libs
  title: "It refuses to see my GPU"
  body: >-
    Ubuntu 22.04, Python 3.11, a GT 1030 and CUDA 12. Every time I import it, I'm told there are no CUDA
    drivers on this machine and that the GPU won't be used. The driver is definitely installed.
- source: tensorflow/tensorflow/issues/34736
  cause: cuda_libs
  title: "Release candidate lost my GPU"
  body: >-
    After moving to 2.1.0rc0 on Windows my RTX 2060 is skipped. At startup it goes through cudart, cublas,
    cufft and a few more, and reports each DLL as not found. They all have 101 or 10 in the name. 2.0 was
    fine on the same PC.
- source: tensorflow/tensorflow/issues/22940
  cause: cuda_libs
  title: "Still wants the 9.0 files"
  body: >-
    I have CUDA 10 installed, yet 1.11 keeps asking for version 9.0 of cublas and the other libraries, and
    the import stops there. Do I really have to put the old toolkit back?
- source: keras-team/keras/issues/19002
  cause: cuda_libs
  title: "Torch gets my GPU, TensorFlow doesn't"
  body: >-
    Same virtual environment for both. With the torch backend CUDA works. TensorFlow gives me an empty GPU
    list and asks me to make sure that the missing libraries are installed properly, without saying which.
- source: tensorflow/tensorflow/issues/17793
  cause: cuda_libs
  title: "Card shows in nvidia-smi but isn't used"
  body: >-
    My programs do run, but the log has a line saying it was unable to locate the CUDA driver library in the
    process. nvidia-smi lists the card without any trouble. How do I get rid of this and use the GPU?
- source: tensorflow/tensorflow/issues/23308
  cause: cpu_avx
  title: "Can't import it into my file"
  body: >-
    Python just quits at the import line. An ancient 1.0 release imports fine on the same computer. I
    checked and my processor is from before AVX was a thing, could that be it?
- source: NVIDIA/object-detection-tensorrt-example/issues/2
  cause: cpu_avx
  title: "Container refuses my processor"
  body: >-
    The image builds, but when I start it there's an error that it was made for CPUs with at least AVX and
    that my Xeon X3470 doesn't report it. Can it be built without those extensions?
- source: tensorflow/tensorflow/issues/17761
  cause: cpu_avx
  title: "Import fails in my Hyper-V guest"
  body: >-
    1.5 worked and 1.6 won't import. The host is a Xeon W3670. I ran a little feature checker and AVX came
    back as not supported.
- source: tensorflow/hub/issues/22
  cause: cpu_avx
  title: "Python dies on import"
  body: >-
    No stack trace at all, the interpreter exits and the shell says something about an illegal instruction.
    Ubuntu 16.04, Intel i5 750, tensorflow-gpu 1.7.0 from pip.
- source: raysect/source/issues/340
  cause: numpy_abi
  title: "Wheel doesn't work with an older numpy"
  body: >-
    With numpy 1.15 and the wheel from PyPI, every import of the core module raises a ValueError that the
    size of numpy's ufunc is not what the C header expected. With the newest numpy it's fine.
- source: chipmuenk/pyfda/issues/253
  cause: numpy_abi
  title: "Won't start with NumPy 2.0"
  body: >-
    On Ubuntu 24.04 the program exits at launch with a long paragraph explaining that one of the modules was
    made for NumPy 1.x and can't run under 2.0. It seems to come from numexpr.
- source: LBL-EESA/fastkde/issues/42
  cause: numpy_abi
  title: "Fresh environment can't import the package"
  body: >-
    A new venv now pulls in numpy 2.1, and then the import fails, telling me that the extension has to be
    recompiled for NumPy 2 or that I should go back to numpy<2.
- source: mapbox/rio-color/pull/79
  cause: numpy_abi
  title: "Error after a plain pip install on Debian"
  body: >-
    The system has numpy 1.19.5. Importing gives an error that the ndarray size has changed and that this
    may be a binary incompatibility (88 against 80).
- source: h5py/h5py/issues/1018
  cause: numpy_abi
  title: "Windows wheels crash with numpy 1.12"
  body: >-
    I installed numpy 1.12 and then your Python 3.6 wheel, and got a puzzling crash on import. It turns out
    the wheel is compiled against numpy 1.13, so the ABI doesn't match.
- source: pybind/pybind11/issues/1083
  cause: windows_dll
  title: "Example project fails on a fresh Windows 7"
  body: >-
    The example installs, but at import Windows says that the specified module could not be found, although
    the .pyd file is right there. It works on the PC where I built it.
- source: hoffstadt/DearPyGui/issues/298
  cause: windows_dll
  title: "Imports on some Windows PCs and not on others"
  body: >-
    On my colleagues' PCs the import fails. Process Monitor shows python.exe hunting for vcruntime140_1.dll
    all over the disk and never finding it.
- source: GMLC-TDC/HELICS/issues/1529
  cause: windows_dll
  title: "Import error on Windows machines"
  body: >-
    In an Anaconda prompt the import fails, and the message says loading a DLL failed because the specified
    module couldn't be found. It doesn't say which module.
- source: abey79/vsketch/issues/149
  cause: windows_dll
  title: "Speedups module won't load"
  body: >-
    Windows 10 here. Running any sketch ends in an ImportError about a DLL that failed to load for the
    _speedups module. I already have the Visual Studio C++ runtime.
- source: instamatic-dev/instamatic/issues/9
  cause: windows_dll
  title: "Popup at launch"
  body: >-
    Starting the program on our Windows 7 microscope PC brings up a box saying it can't start because one of
    those api-ms-win-crt files is missing from the computer.
- source: tensorflow/tensorflow/issues/2951
  cause: python_unsupported
  title: "Installation on El Capitan"
  body: >-
    I followed the Mac instructions, and pip turns the py2 wheel down as unsupported on my platform. pip
    --version says it belongs to Python 3.5.
- source: thonny/thonny/issues/1850
  cause: python_unsupported
  title: "Unable to install mediapipe"
  body: >-
    The package manager comes back with no versions at all for mediapipe. Other packages install normally. I
    use the 32-bit Python that came with the editor.
- source: google-ai-edge/mediapipe/issues/3157
  cause: python_unsupported
  title: "Does this work on 32-bit?"
  body: >-
    Windows 7 32 bit with Python 3.7.9. pip3 install mediapipe tells me there is no distribution that
    matches, inside a virtual environment too.
- source: google-ai-edge/mediapipe/issues/5809
  cause: python_unsupported
  title: "Can't download on Python 3.13"
  body: >-
    I'm on Windows with 3.13.1 and pip is telling me it can't find a version for my python. Please change
    the setup.py setting.
- source: MaybeShewill-CV/lanenet-lane-detection/issues/398
  cause: gpu_oom
  title: "Can only train with one image per batch"
  body: >-
    With any larger batch the training falls over for lack of memory. That surprises me, as I have an RTX
    2080. With a batch of one it takes ten hours.
- source: himashi92/VT-UNet/issues/27
  cause: gpu_oom
  title: "Still overflowing with batch size 1"
  body: >-
    Every attempt at training overflows the VRAM of my RTX 3090 (24 GB) and stops, even after I took the
    batch size down to 1. Any ideas?
- source: kujason/avod/issues/43
  cause: gpu_oom
  title: "Card with little VRAM"
  body: >-
    My graphics card has only 2 GB. Whatever I put in the configs, training ends with tensorflow saying it
    ran out of memory. Can the batch size be changed?
- source: LINCellularNeuroscience/VAME/issues/45
  cause: gpu_oom
  title: "Memory issue"
  body: >-
    train_model stops because CUDA can't allocate any more memory. My card only has 6 GB. Is there a
    workaround for people with a lousy graphics card?
- source: voice-cloning-app/Voice-Cloning-App/issues/74
  cause: gpu_oom
  title: "Low batch size issue"
  body: >-
    My PC has 16 GB of RAM. At batch size 16 it trains for ten iterations and then throws a Cuda oom error,
    and at 22 it throws it at once. Is that expected?
- source: pytorch/pytorch/issues/134956
  cause: windows_long_path
  title: "Windows build fails when the checkout is in a deep folder"
  body: >-
    With the source in a deep directory, cmake reruns a hundred times and then the build fails. Moving the
    checkout to C:\pt, so that the paths get shorter, makes it build.
- source: pypa/pipenv/issues/5160
  cause: windows_long_path
  title: "Build paths break on Windows"
  body: >-
    pipenv install fastchunking fails on Windows 10. The temporary build folder makes some file paths more
    than 260 characters, and the compiler then can't write its output.
- source: NatLabRockies/buildstock-query/issues/31
  cause: windows_long_path
  title: "Can't install from git on Windows"
  body: >-
    pip clones the repository and then the checkout fails. The names of your reference files are so long
    that they go over the maximum path length of Windows.
- source: pypa/pip/issues/7398
  cause: windows_long_path
  title: "Obscure error while installing tensorflow-gpu"
  body: >-
    Windows 10, Python 3.7 from the Store. pip says a .pyc file doesn't exist, deep inside tensorboard. I
    counted, and the full path has 270 characters.
- source: facebookresearch/xformers/issues/1132
  cause: windows_long_path
  title: "Can't build for nightly PyTorch on Win"
  body: >-
    The PowerShell command throws an error and does nothing, because the repo uses filenames that are waaay
    too long. Python 3.11.9. Any way around it?
- source: pyfar/pyfar/issues/630
  cause: null
  title: "Import fails since NumPy 2.0"
  body: >-
    The orientations module can't be imported with NumPy 2.0, since numpy no longer has
    VisibleDeprecationWarning at the top level. Pinning numpy<2 works for now.
- source: intel/torch-xpu-ops/issues/1335
  cause: null
  title: "Link step exceeds a Windows limit"
  body: >-
    If all the libraries go into one, the link command that CMake writes is longer than 32767 characters and
    the build fails. How long it gets depends on the build path and the number of objects.
- source: tensorflow/tensorflow/issues/26289
  cause: null
  title: "Building against CUDA 10.1"
  body: >-
    Bazel's configure step fails because it can't find cublas under the toolkit's lib64 folder. NVIDIA moved
    it in 10.1. Could the build script look in the new place?
- source: pytorch/pytorch/issues/10232
  cause: null
  title: "AVX not enabled in my source build"
  body: >-
    I compiled with the native arch option on my Mac, yet the example logs that AVX is present on the
    machine and missing from the binary, so I may not get full speed.
- source: raspberrypi/linux/issues/7159
  cause: null
  title: "Out of space with 44 GB free"
  body: >-
    Installing tensorflow with pip on Python 3.13 fails every time, claiming that there's no space left,
    though the card has 44 GB free.
- source: rstudio/tensorflow/issues/165
  cause: null
  title: "Install stops during the download"
  body: >-
    With Python 3.5 on Windows I can't install tensorflow. It starts to fetch the wheel and after a while
    the read times out.
- source: tensorflow/tensorflow/issues/11479
  cause: null
  title: "Not able to install on Windows 7"
  body: >-
    pip can't find tensorflow from my office PC. It seems to be our proxy server, since it never manages to
    connect to the index.
- source: LudovicRousseau/PyKCS11/issues/130
  cause: null
  title: "Wheels for Python 3.13"
  body: >-
    There are no Windows wheels for Python 3.13 yet. It compiles from source without trouble, but wheels
    would save us keeping a compiler around. Thank you!
- source: mindsdb/mindshub/issues/415
  cause: null
  title: "Workers fail to import on Windows"
  body: >-
    When the worker processes start, their imports fail on loading a DLL, and the reason given is that the
    page file is too small.
- source: SeanNaren/deepspeech.pytorch/issues/201
  cause: null
  title: "Training hangs in the middle"
  body: >-
    After four epochs the script just sits there, with no error. RAM and swap are both full. The GPU still
    has memory in use but shows 0% load.
- source: ultralytics/yolov3/issues/1151
  cause: null
  title: "Worker dies in epoch 55"
  body: >-
    It stops with a bus error and suggests that the workers are out of shared memory. The GPU is a V100 with
    32 GB.
- source: ruotianluo/ImageCaptioning.pytorch/issues/84
  cause: null
  title: "Memory leak in RAM"
  body: >-
    While training on the GPU, free system memory keeps going down until the machine runs out of memory.
    It's the RAM, not the GPU; I watch it with free -m.
- source: open2c/pairtools/issues/170
  cause: null
  title: "Upper bound on numpy"
  body: >-
    New installations crash in stats.py, as the int alias was removed in numpy 1.24. Could you pin numpy or
    update the code?
- source: tklengyel/drakvuf/issues/1759
  cause: null
  title: "AVX in guests"
  body: >-
    Xen doesn't seem to support AVX when I nest it in VMware. If I were to run a program that uses AVX in
    the guest, would that affect the analysis?
- source: tensorflow/tensorflow/issues/37289
  cause: null
  title: "Unable to remove a model from the GPU"
  body: >-
    I copy the weights from one model into another and want to drop the first. del, gc.collect and
    clear_session all fail to free any GPU memory.
