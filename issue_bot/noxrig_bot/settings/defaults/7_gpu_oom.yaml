rules:
  gpu_oom:
    unless_line: '{host_memory}|{harmless_allocation}|{denial}|{solved}|(avoid|prevent)\w* (\w+ ){0,2}out of memory'
    cases:
      - match:
          - '(cuda|hip|mps backend)( runtime)?( error)?( \(2\))? ?:? out of memory|cudaerrormemoryallocation|cuda(success|malloc\b).*out of memory'
          - '(torch|cuda|cupy)[\w.]*\.outofmemoryerror|(?-i:[A-Z]\w*Error):.*cuda_error_out_of_memory'
          - 'oom when allocating.*(device:gpu|gpu_\d)'
      - match:
          - 'oom when allocating'
          - 'resource.?exhausted.*(out\s+of\s+memory|failed to allocate (memory|request)|\boom\b)'
          - 'dst tensor is not initialized'
        unless: 'oom when allocating.*{host_memory}|allocator \((mkl)?cpu|\btpus?\b'
        unless_prose: '{no_gpu}'
      # These are also printed by a program that recovers.
      - match: 'ran out of memory trying to allocate|cuda_error_out_of_memory'
        unless_prose: '\b(wrong|incorrect|nan|unrelated|harmless)\b|(works|runs|trains|finishes|completes) (fine|anyway|regardless|normally|all the same)|still (works|runs|trains|finishes|completes|gives)|but (\w+ ){1,2}(works|runs)\b'
        unless: '{harmless_allocation}|{code_error}|importerror|invalidargumenterror|\btpus?\b'
      - match_prose:
          - '({gpu}|\bcuda|\bvram) (\w+ ){0,3}(out[ -]of[ -]memory|oom\b)'
          - '(out[ -]of|not enough|insufficient|exhausts?|exhausted) (the |my |all )?(gpu memory|vram|video memory|gpu ram)'
          - '(out[ -]of[ -]memory|\boom)( errors?)? (on|in) (\w+ ){0,2}{gpu}|显存(不足|不够|溢出)'
        unless_line: '{hypothetical}'
        unless: '{host_memory}|{harmless_allocation}|{code_error}|importerror|\bmemoryerror|\bkilled\b'
      - match_prose: 'out[ -]of[ -]memory|\boom\b|resource ?exhausted'
        also_prose: '{gpu}|\bvram\b'
        unless_line: '{hypothetical}'
        unless_prose: '{no_gpu}|\b(ram|host|system memory|cpu memory|main memory|swap|rss|process grows|killed|killer|leak\w*|build\w*|compil\w+|bazel|java)\b'
        unless: '{crash}|{host_memory}|{harmless_allocation}|bad_alloc'
    labels: [gpu]
    comment: |
      The GPU ran out of memory.

      1. Run `nvidia-smi` while your program is stopped. Another process, such as an old notebook kernel, may be holding memory.
      2. Halve the batch size or the input's size until it fits, for evaluation as well as training. Mixed precision and gradient accumulation keep the effective batch while using less.
      3. If it fails only after many steps, look for tensors or models that are kept from one step to the next.

      If memory grows although nothing is kept, or the same program fitted with an earlier version of {{ product }}, please add a short script that shows it: that would be a bug.
    examples:
      - "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
      - "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes"
    counterexamples:
      - "OOM when allocating tensor with shape[9,9] and type float on /device:CPU:0 by allocator cpu"
      - "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB. The caller indicates that this is not a failure."
      - "MemoryError: Unable to allocate 74.5 GiB for an array"
