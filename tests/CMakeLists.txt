find_package(Boost 1.74 CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(plugins ${PROJECT_SOURCE_DIR}/plugins)
file(RELATIVE_PATH data ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/data)
file(CREATE_LINK ${data} ${CMAKE_CURRENT_BINARY_DIR}/data SYMBOLIC)

function(add_test_plugin name)
  bench_host_add_plugin(${name} FOLDER ${CMAKE_CURRENT_BINARY_DIR}/plugins ${ARGN})
endfunction()
add_test_plugin(faulty SOURCES faulty/plugin.cpp LINK bh_reference)
foreach(device cpu cuda)
  add_test_plugin(planted_${device} SOURCES faulty/planted.cpp
    ${PROJECT_SOURCE_DIR}/core/loader/raw_graph.cpp LINK ${CMAKE_DL_LIBS} Threads::Threads)
  target_include_directories(plugin_planted_${device} PRIVATE ${PROJECT_SOURCE_DIR}/core)
  target_compile_definitions(plugin_planted_${device} PRIVATE BH_DEVICE="${device}")
  target_compile_options(plugin_planted_${device} PRIVATE -O1)
endforeach()
add_test_plugin(hasty SOURCES faulty/hasty_framework.cpp LINK ${CMAKE_DL_LIBS})
add_test_plugin(lax_reset SOURCES faulty/lax_reset.cpp)
# In a folder of their own, since they take the names of shipped plugins.
foreach(name sgd adamw still)
  bench_host_add_plugin(lax_${name} SOURCES faulty/lax_optimizer.cpp
    FOLDER ${CMAKE_CURRENT_BINARY_DIR}/lax)
  target_compile_definitions(plugin_lax_${name} PRIVATE BH_NAME="${name}")
endforeach()
bench_host_add_plugin(lax_recipe SOURCES faulty/lax_recipe.cpp LINK ${CMAKE_DL_LIBS}
  FOLDER ${CMAKE_CURRENT_BINARY_DIR}/lax_recipe)
add_test_plugin(mock_profiler SOURCES faulty/mock_profiler.cpp)
add_test_plugin(mock_monitor SOURCES faulty/mock_monitor.cpp)
if(NOT BH_NO_CUDA)
  add_test_plugin(delay SOURCES faulty/delay.cu LINK CUDA::cudart_static)
  add_test_plugin(gpu_fault SOURCES faulty/gpu_fault.cu LINK CUDA::cudart_static)
  add_test_plugin(doubling_cuda SOURCES faulty/doubling.cu LINK CUDA::cudart_static)
  target_include_directories(plugin_doubling_cuda PRIVATE ${plugins})
endif()
add_test_plugin(doubling_cpu SOURCES faulty/doubling.cpp)
bench_host_add_plugin(stuck SOURCES faulty/stuck.c FOLDER ${CMAKE_CURRENT_BINARY_DIR}/stuck)
foreach(real cpu reference sgd_cpu)
  bench_host_add_plugin(pretend_${real} SOURCES faulty/pretend_gpu.cpp LINK ${CMAKE_DL_LIBS}
    FOLDER ${CMAKE_CURRENT_BINARY_DIR}/pretend_gpu)
  target_include_directories(plugin_pretend_${real} PRIVATE ${plugins})
  target_compile_definitions(plugin_pretend_${real} PRIVATE
    BH_REAL_PLUGIN="$<TARGET_FILE:plugin_${real}>")
endforeach()
bench_host_add_plugin(failing_capture SOURCES faulty/failing_capture.c LINK ${CMAKE_DL_LIBS}
  FOLDER ${CMAKE_CURRENT_BINARY_DIR}/failing_capture)
target_compile_definitions(plugin_failing_capture PRIVATE BH_REAL_PLUGIN="$<TARGET_FILE:plugin_cpu>")
add_test_plugin(idle SOURCES faulty/idle_optimizer.c)
add_test_plugin(too_new SOURCES faulty/idle_optimizer.c)
target_compile_definitions(plugin_too_new PRIVATE BH_CLAIMED_VERSION=99)

add_test_plugin(frozen_relu SOURCES abi/frozen_relu.c)
# `needy` links a library that the dynamic loader will not find.
add_library(bh_absent SHARED abi/pinned.c)
target_link_libraries(bh_absent PRIVATE bh_sdk)
add_test_plugin(needy SOURCES faulty/idle_optimizer.c LINK -Wl,--no-as-needed bh_absent)
set_target_properties(plugin_needy PROPERTIES SKIP_BUILD_RPATH ON)
set_target_properties(bh_absent plugin_frozen_relu PROPERTIES C_EXTENSIONS OFF)

# Built here too, so that they get the project's warnings and its lint.
set(templates ${PROJECT_SOURCE_DIR}/share/templates)
foreach(kind backend optimizer grad_reset)
  bench_host_add_plugin(${kind}_template SOURCES ${templates}/${kind}/plugin.cpp
    FOLDER ${CMAKE_CURRENT_BINARY_DIR}/templates)
endforeach()
if(NOT BH_NO_CUDA)
  bench_host_add_plugin(backend_cuda_template SOURCES ${templates}/backend_cuda/plugin.cu
    FOLDER ${CMAKE_CURRENT_BINARY_DIR}/templates)
endif()

add_library(bh_test_support STATIC fuzz/readers.cpp support/boost_test.cpp support/networks.cpp
  support/support.cpp)
target_compile_definitions(bh_test_support PUBLIC BOOST_TEST_ALTERNATIVE_INIT_API)
target_include_directories(bh_test_support PUBLIC .)
target_link_libraries(bh_test_support PUBLIC bh_check)

add_executable(host_tests
  core/amp_test.cpp
  core/cli_plugins_test.cpp
  core/cli_reports_test.cpp
  core/cli_tasks_test.cpp
  core/cli_test.cpp
  core/data_test.cpp
  core/fetch_test.cpp
  core/fuzz_finds_test.cpp
  core/input_test.cpp
  core/model_inputs_test.cpp
  core/model_test.cpp
  core/ops_test.cpp
  core/profile_test.cpp
  core/regressions_test.cpp
  core/report_test.cpp
  core/results_test.cpp
  core/rounds_test.cpp
  core/scenario_test.cpp
  core/sdk_test.cpp
  core/stats_test.cpp
  core/zoo_test.cpp
  plugins/planning_test.cpp
  plugins/reference_test.cpp
  plugins/tolerance_test.cpp
  support/host_main.cpp
  ${plugins}/common/planning/activation_patterns.cpp
  ${plugins}/common/planning/cast_patterns.cpp
  ${plugins}/common/planning/fusion.cpp
  ${plugins}/common/planning/memory.cpp
  ${plugins}/common/planning/order.cpp
  ${plugins}/common/planning/patterns.cpp
  ${plugins}/common/planning/pool_patterns.cpp
  ${plugins}/common/planning/recompute.cpp)
target_link_libraries(host_tests PRIVATE bh_test_support bh_cpu_loops)

add_library(bh_fuzz_entry OBJECT fuzz/entry.cpp)
target_link_libraries(bh_fuzz_entry PUBLIC bh_test_support)
if(BH_SANITIZE)
  add_executable(fuzz_reader)
  target_link_libraries(fuzz_reader PRIVATE bh_fuzz_entry -fsanitize=fuzzer)
  set_target_properties(fuzz_reader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

add_executable(backend_tests
  plugins/checker_test.cpp
  plugins/custom_test.cpp
  plugins/device_test.cpp
  plugins/faults_test.cpp
  plugins/feed_test.cpp
  plugins/image_feed_test.cpp
  plugins/inference_test.cpp
  plugins/kernel_shapes_test.cpp
  plugins/large_test.cpp
  plugins/onednn_faults_test.cpp
  plugins/op_suite_test.cpp
  plugins/op_values_test.cpp
  plugins/profile_test.cpp
  plugins/ranks_test.cpp
  plugins/sensitivity_test.cpp
  plugins/training_test.cpp
  plugins/verdicts_test.cpp
  support/backend_main.cpp)
target_link_libraries(backend_tests PRIVATE bh_test_support)

bh_unite(host_tests backend_tests)

# Beside the program, since they find plugins and models from their own path, as it does.
set_target_properties(host_tests backend_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The tests' own code does little work, and compiles twice as fast like this.
foreach(target bh_test_support host_tests backend_tests)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

foreach(suite amp cli cli_plugins cli_reports cli_tasks gpu_planning datasets fetching fuzz_finds
    input model model_inputs ops profile reference regressions reports results rounds scenario sdk
    stats tolerances zoo)
  add_test(NAME ${suite} COMMAND host_tests --run_test=${suite})
  set_tests_properties(${suite} PROPERTIES LABELS host)
endforeach()

# Runs tools/FILE_test.py with the program and any further arguments. Tests are judged by exit code
# alone: ctest's regular expressions would override it, and so could hide a failure.
function(add_script_test name file python)
  add_test(NAME ${name} COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/tools/${file}_test.py
    $<TARGET_FILE:bench-host> ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
# The system's Python is the one that sees apt's modules.
set(python /usr/bin/python3)
foreach(name commands configure folders gpu_faults install limits machines package ranks readers
    real_data recipe release resume sweeps)
  add_script_test(${name} ${name} ${python})
endforeach()
add_script_test(single_ops single_ops ${python} Alone Faults FromModel)
add_script_test(single_ops_on_gpu single_ops ${python} OnGpu)
# The labels that scripts/sanitize runs.
set_tests_properties(sweeps folders resume release real_data commands PROPERTIES LABELS host)
set_tests_properties(ranks PROPERTIES LABELS mpi)
set(BH_TEST_PYTHON python3 CACHE STRING "A Python with torch, torchvision, onnx, onnxscript and onnxruntime")
add_script_test(pytorch pytorch ${BH_TEST_PYTHON})
add_script_test(recipe_pytorch recipe_pytorch ${BH_TEST_PYTHON})
add_script_test(user_data user_data ${BH_TEST_PYTHON})
add_script_test(onnxruntime onnxruntime ${BH_TEST_PYTHON})
add_script_test(python_kernels kernels ${BH_TEST_PYTHON})
if(TARGET plugin_onnx AND TARGET plugin_onednn)
  foreach(name onnx_ops onnx_models onnx_export weights modules fine_tuning)
    add_script_test(${name} ${name} ${BH_TEST_PYTHON})
  endforeach()
endif()

foreach(plugin reference reference_cuda onednn cudnn custom hybrid cpu cuda sgd adam adamw muon zero
    zero_flat set_to_none never mpi nccl cupti nvml onnx)
  add_script_test(check.${plugin} check ${python} ${plugin})
  set_tests_properties(check.${plugin} PROPERTIES
    ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()

function(add_backend_test name suite backend)
  add_test(NAME ${name}.${suite} COMMAND backend_tests --run_test=${suite} ${ARGN} -- ${backend})
  set_tests_properties(${name}.${suite} PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()
foreach(backend reference onednn cudnn custom hybrid)
  foreach(suite device feed large op_values profiling ranks training)
    add_backend_test(${backend} ${suite} ${backend})
  endforeach()
endforeach()
# It compares with `reference`, which the suites `reference` and `ops` test instead.
foreach(backend onednn cudnn custom hybrid)
  add_backend_test(${backend} op_suite ${backend})
endforeach()
if(TARGET plugin_mpi AND MPIEXEC_EXECUTABLE)
  add_test(NAME reference.two_ranks COMMAND ${MPIEXEC_EXECUTABLE} -n 2
    $<TARGET_FILE:backend_tests> --run_test=ranks/they* -- reference)
  set_tests_properties(reference.two_ranks PROPERTIES LABELS mpi ENVIRONMENT
    "OMP_NUM_THREADS=1;OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1")
endif()
add_backend_test(reference checker reference)
# Deep chains take over a minute, and it is the others' rounding that they test.
add_backend_test(reference verdicts reference --run_test=!verdicts/deep_chains)
foreach(backend onednn cudnn custom hybrid)
  add_backend_test(${backend} verdicts ${backend})
endforeach()
foreach(backend onednn hybrid)
  add_backend_test(${backend} faults ${backend})
  add_backend_test(${backend} inference ${backend})
endforeach()
add_backend_test(reference sensitivity reference)
foreach(suite checker large op_suite op_values)
  add_backend_test(reference_cuda ${suite} reference_cuda)
endforeach()
add_backend_test(custom custom_kernels custom)
add_backend_test(custom kernel_shapes custom)
add_backend_test(cudnn kernel_shapes cudnn)
add_backend_test(onednn onednn_faults onednn)
foreach(family mma fma)
  foreach(suite op_suite op_values)
    add_backend_test(custom_${family} ${suite} "{name: custom, kernels: ${family}}")
  endforeach()
endforeach()

if(TARGET plugin_onednn)
  add_script_test(readme readme ${BH_TEST_PYTHON})
  add_script_test(cpu_backends scenarios ${python})
  # The others take too long in full, so each runs its smallest model.
  foreach(case "filter_width;channels=8" "fp16_models;densenet.*O3" "resnet_profile;bottleneck:depth=18")
    list(GET case 0 scenario)
    list(GET case 1 filter)
    add_test(NAME ${scenario}_without_gpu
      COMMAND bench-host ${scenario} --device cpu --strict --filter ${filter} --out ${scenario} --force)
  endforeach()
endif()

# OpenMP slows down badly when processes compete. So a test takes one core, unless it is for the
# kernels' threads, for a GPU, or depends on a quiet machine. Those run alone.
get_property(side_by_side DIRECTORY PROPERTY TESTS)
set(alone ${side_by_side})
list(FILTER alone INCLUDE REGEX "^(pytorch|cli_reports|cpu_backends|ranks|limits|gpu_faults|single_ops_on_gpu)$\
|^(cudnn|custom|hybrid|reference_cuda)[._]|[.](checker|device|feed|large|op_|profiling|two_ranks|training)")
set_tests_properties(${alone} PROPERTIES RUN_SERIAL ON)
list(REMOVE_ITEM side_by_side ${alone})
set_property(TEST ${side_by_side} APPEND PROPERTY ENVIRONMENT OMP_NUM_THREADS=1)
# The longest start first, so that the cores finish together.
list(FILTER side_by_side INCLUDE REGEX
  "verdicts|faults|^cli|^install|^readme|^sweeps|^python_kernels|^modules|^fine_tuning|^zoo")
set_tests_properties(${side_by_side} PROPERTIES COST 100)
