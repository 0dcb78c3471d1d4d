# A GPU out of memory. Not host or TPU memory, or the allocator's "not a failure" warning.
terms:
  prose_gpu_memory: '\b(vram|(gpu|cuda|video|graphics|device|card)(''s)? (memory|ram)|memory (of|on) (the |my |our |a )?({gpu}|device))'
  prose_short_of: '\b((runs?|ran|running|is|are|goes|went) (out|short) of|out of|lack of|not (have )?enough|insufficient|too little|no (more|free))|n''t (have )?enough'
  prose_host_memory: '\b((system|host|main|cpu|shared|physical|virtual) (ram|memory)|swap|rss|killed|killer|bus error|bad_alloc|heap|slurm|browser|pinned|disk|java|bazel|compil\w+|tpus?)\b|\bram (\w+ ){0,2}(full|fills|grows|climbs|runs out|exhausted|usage)|\b(machine|server|computer|pc|laptop|system|it|i) (\w+ ){1,2}out of ram|\bthe ram\b|\b(train\w*|run\w*) (it )?on (the |my )?cpu\b'
  prose_memory_is_fine: "(\\bnot|n't|never|\\bno|without) {prose_word}{0,3}(out of|short of|lack of|exceed|overflow|exhaust|memory error)|\\bplenty of"
  prose_recovers: '\b(carries on|keeps (going|running|training)|continues|still (works|runs|trains|finishes|completes)|(finishes|completes|works|runs) (fine |normally )?(anyway|regardless|all the same)|nothing (fails|crashes)|so i (use|took|switched|stream|split))\b'
  prose_any_gpu: '{gpu}|\b(cuda|vram|t4|l4|a10g?|a6000|[234]0[6-9]0)\b'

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
        unless_line: '{hypothetical}|{prose_set_aside}|{prose_recovers}'
        unless: '{host_memory}|{harmless_allocation}|{code_error}|importerror|\bmemoryerror|\bkilled\b'
      - match_prose: 'out[ -]of[ -]memory|\boom\b|resource ?exhausted'
        also_prose: '{gpu}|\bvram\b'
        unless_line: '{hypothetical}'
        unless_prose: '{no_gpu}|\b(ram|host|system memory|cpu memory|main memory|swap|rss|process grows|killed|killer|leak\w*|build\w*|compil\w+|bazel|java|browser|slurm|(train\w*|run\w*) (it )?on (the |my )?cpu)\b'
        unless: '{crash}|{host_memory}|{harmless_allocation}|bad_alloc'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '({prose_short_of}|\b(overflow|exceed|exhaust|outgrow)\w*|\b(needs?|wants?|requires?|asks for) more) {prose_word}{0,4}{prose_gpu_memory}({prose_end}| (left|available|free|than|of)\b)'
          - '{prose_gpu_memory} {prose_word}{0,3}((runs?|ran|running) out|overflow\w*|exhausted|exceeded|insufficient|(not|\w+n''t) enough|used up)'
          - '{prose_gpu_memory} {prose_word}{0,2}(fills|full|maxe[sd])\b{prose_gap}\b(and|then|until) {prose_word}{0,3}(crash|die|fail|abort|stop|error)'
          - '({prose_cannot} fit|\btoo (big|large)( to fit)?) (in|into|on|for) {prose_word}{0,3}{prose_gpu_memory}'
          - '\b(model|network|batch|weights) {prose_word}{0,2}({prose_cannot} fit|too (big|large)( to fit)?) (in|into|on|for) {prose_word}{0,3}{gpu}{prose_end}'
          - '({prose_cannot} (allocate|reserve)|\ballocat\w+ (\w+ )?fail\w*) {prose_word}{0,5}({prose_gpu_memory}|on (the |my )?({gpu}|device))'
          - '\bmore (memory|ram|[gm]i?b) than {prose_word}{0,2}{prose_any_gpu}|\ballocat\w+ (of )?(another )?[\d.]+ ?[gm]i?b {prose_word}{0,3}{prose_any_gpu} (\w+ )?fail'
          - '(\bcuda|{gpu}) {prose_word}{0,2}({prose_cannot} allocate|{prose_short_of} (memory|ram)|has no (\w+ )?memory left)'
        also_prose: '{prose_failure}'
        unless_line: '{hypothetical}|{prose_set_aside}|{prose_memory_is_fine}'
        unless_prose: '{no_gpu}|{prose_host_memory}|{prose_proposal}|{prose_recovers}'
        unless: '{crash}|{harmless_allocation}'
      # Memory in general counts where there is a GPU, and the size of the batch decides.
      - match_prose: '{prose_short_of} memory|\bmemory (\w+ )?((runs?|ran) out|exhausted)|{prose_cannot} allocate {prose_word}{0,3}(memory|tensor|buffer|[\d.]+ ?[gm]i?b)|\bresources? (\w+ )?exhaust'
        also_prose: '{prose_any_gpu}'
        also: '\bbatch'
        unless_line: '{hypothetical}|{prose_set_aside}|{prose_memory_is_fine}'
        unless_prose: '{no_gpu}|{prose_host_memory}|{prose_proposal}|{prose_recovers}|\bram\b|\bleak'
        unless: '{crash}|{harmless_allocation}'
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
      - "VRAM fills up and then the script crashes, on the first batch."
    counterexamples:
      - "OOM when allocating tensor with shape[9,9] and type float on /device:CPU:0 by allocator cpu"
      - "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB. The caller indicates that this is not a failure."
      - "MemoryError: Unable to allocate 74.5 GiB for an array"
      - "It takes all the GPU memory at the start. Can I limit that?"
