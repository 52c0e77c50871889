# What `cmake --install` and the packages hold. The folders are fixed: objwire looks for its NIC in ../lib/objwire/nic.
install(TARGETS objwire objwire-a RUNTIME DESTINATION bin)
install(TARGETS objwire_nic_ibverbs objwire_nic_mlx5 objwire_nic_rdmacm objwire_nic_paths objwire_nic_modules
        LIBRARY DESTINATION lib/objwire/nic)
install(FILES conformance/nic/cufile.json DESTINATION lib/objwire/nic)

# No loader, compiler or pkg-config looks in this folder by itself, so these never shadow NVIDIA's libraries.
install(TARGETS objwire_cuobjclient objwire_cuobjserver LIBRARY DESTINATION lib/objwire/cuobject)
install(DIRECTORY conformance/cuobject/include "${CMAKE_BINARY_DIR}/lib/objwire/cuobject/pkgconfig"
        DESTINATION lib/objwire/cuobject)

# The pages keep their places, so that the links between them work.
install(DIRECTORY docs schema spec vectors DESTINATION share/objwire)
install(DIRECTORY examples DESTINATION share/objwire USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY conformance/adapters DESTINATION share/objwire/conformance USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION share/objwire)
install(FILES impl-b/README.md DESTINATION share/objwire/impl-b)
install(FILES LICENSE DESTINATION share/doc/objwire RENAME copyright)

# impl-a's layers are private, so they are installed as one archive, of which a program links only what it uses.
add_library(objwire-archive STATIC)
foreach(layer base protocol http rdma store memory transfer server client)
  target_sources(objwire-archive PRIVATE $<TARGET_OBJECTS:a-${layer}>)
endforeach()
set_target_properties(objwire-archive PROPERTIES OUTPUT_NAME objwire LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY lib)
set_target_properties(a-cuda PROPERTIES OUTPUT_NAME objwire-cuda)
install(TARGETS objwire-archive a-cuda ARCHIVE DESTINATION lib)
install(TARGETS objwire-shared LIBRARY DESTINATION lib)
install(FILES "${CMAKE_BINARY_DIR}/objwire.pc" DESTINATION lib/pkgconfig)
install(DIRECTORY impl-a/include/objwire DESTINATION include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(objwire-config-version.cmake VERSION ${OBJWIRE_VERSION} COMPATIBILITY AnyNewerVersion)
install(FILES packaging/objwire-config.cmake "${CMAKE_BINARY_DIR}/objwire-config-version.cmake"
        DESTINATION lib/cmake/objwire)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_VERSION ${OBJWIRE_VERSION})
set(CPACK_PACKAGE_FILE_NAME objwire-${OBJWIRE_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The objwire project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "conformance suite and libraries for S3 over RDMA")
set(CPACK_PACKAGE_DESCRIPTION "objwire judges any client or server that moves S3 payloads by RDMA, on a machine
with no RDMA card. This package also has two implementations, and the specification.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/before-packing.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libfmt-dev, libibverbs-dev, libisal-dev, libpugixml-dev, libsqlite3-dev, libssl-dev, pkg-config, python3-boto3, \
python3-pyverbs")
include(CPack)
