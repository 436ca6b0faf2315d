#include "textflag.h"

TEXT ·intercept(SB), NOSPLIT, $0-1
	MOVQ  runtime·vdsoClockgettimeSym(SB), AX
	TESTQ AX, AX
	SETNE ret+0(FP)
	JZ    done
	MOVQ  AX, ·vdso(SB)
	LEAQ  ·skewed(SB), AX
	MOVQ  AX, runtime·vdsoClockgettimeSym(SB)

done:
	RET

// DI is the clock's id, and SI the timespec to fill. The frame keeps the stack aligned for C.
TEXT ·skewed(SB), NOSPLIT, $16-0
	MOVQ DI, 0(SP)
	MOVQ SI, 8(SP)
	MOVQ ·vdso(SB), AX
	CALL AX
	MOVQ 0(SP), DI
	CMPQ DI, $1            // CLOCK_REALTIME is 0, and CLOCK_MONOTONIC 1
	JHI  done
	MOVQ 8(SP), SI
	MOVQ ·offsets(SB), CX
	MOVQ (CX)(DI*8), CX
	ADDQ CX, (SI)

done:
	RET
