# Which GPUs the kernels are compiled for.

# The compute capabilities of this machine's cards, such as 86.
function(bh_local_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE listed ERROR_QUIET TIMEOUT 30)
  string(REPLACE "." "" listed "${listed}")
  string(REPLACE "\n" ";" listed "${listed}")
  list(FILTER listed INCLUDE REGEX "^[0-9]+$")
  list(REMOVE_DUPLICATES listed)
  set(${result} "${listed}" PARENT_SCOPE)
endfunction()

# A value for CMAKE_CUDA_ARCHITECTURES that serves `cards`, or every card if there are none. It is
# empty if they are all too old.
#
# Cards get machine code wherever `nvcc` knows them, since a driver refuses PTX from a newer toolkit.
function(bh_gpu_architectures result nvcc cards)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  set(chosen "")
  if(NOT cards)
    # A Jetson takes no other chip's machine code, so Orin needs the PTX of 80.
    set(chosen 75-real 80 90)
    set(cards 100 120)
  endif()
  foreach(card ${cards})
    if(card GREATER_EQUAL 75 AND card IN_LIST known)
      list(APPEND chosen ${card}-real)
    elseif(card GREATER 90 AND NOT 90 IN_LIST chosen)
      list(APPEND chosen 90)
    endif()
  endforeach()
  set(${result} "${chosen}" PARENT_SCOPE)
endfunction()
