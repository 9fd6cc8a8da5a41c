// PostgreSQL's base headers. They redefine printf and others as macros, so a source file includes this one after all
// standard, Boost and project headers, and then further PostgreSQL headers inside extern "C".
#pragma once

extern "C" {
#include <postgres.h>
// The rest needs postgres.h first.
#include <fmgr.h>
#include <miscadmin.h>
}
