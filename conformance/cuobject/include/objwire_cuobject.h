// What cuobjserver.h and cuobjclient.h share. Include one of those, or both, instead of this file.
// SPDX-License-Identifier: Apache-2.0
#ifndef OBJWIRE_CUOBJECT_H
#define OBJWIRE_CUOBJECT_H

// This macro also tells a program that it is being built on objwire's libraries, and not on NVIDIA's.
#define OBJWIRE_CUOBJECT_API __attribute__((visibility("default")))

// The flags of setTelemFlags.
#define CUOBJ_LOG_PATH_INFO 1
#define CUOBJ_LOG_PATH_DEBUG 2
#define CUOBJ_LOG_PATH_ERROR 4

typedef enum cuObjErr_enum {
  CU_OBJ_SUCCESS = 0,
  CU_OBJ_FAIL = 1,
  // These two are never returned. Their names are public, but their values are our own.
  CU_OBJ_INVALID_VALUE = 2,
  CU_OBJ_WRONG_PROTOCOL = 3
} cuObjErr_t;

typedef enum cuObjProto_enum { CUOBJ_PROTO_RDMA_DC_V1 = 1001, CUOBJ_PROTO_MAX } cuObjProto_t;

typedef enum cuObjOpType_enum { CUOBJ_GET = 0, CUOBJ_PUT = 1, CUOBJ_INVALID = 9999 } cuObjOpType_t;

#endif
