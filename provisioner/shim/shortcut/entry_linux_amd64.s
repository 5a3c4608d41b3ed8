#include "textflag.h"

#define SYS_execve   59
#define SYS_readlink 89
#define PATH_MAX     4096

// Both texts are followed by a NUL, which their sizes include.
#define COMMAND_SIZE 6
DATA  command<>(SB)/COMMAND_SIZE, $"start"
GLOBL command<>(SB), RODATA|NOPTR, $COMMAND_SIZE

// Layout.RuncLink, from the shim's folder.
#define SUFFIX_SIZE 14
DATA  suffix<>(SB)/SUFFIX_SIZE, $"../state/runc"
GLOBL suffix<>(SB), RODATA|NOPTR, $SUFFIX_SIZE

// The kernel fills these with zeros.
GLOBL link<>(SB), NOPTR, $(PATH_MAX+SUFFIX_SIZE)
GLOBL runc<>(SB), NOPTR, $(PATH_MAX+1)

// brewlet_shortcut is entered by the kernel, with argc, argv and envp on the
// stack. It depends on nothing of Go's but the name of the usual entry point,
// which gets that stack as it came. In Go it would read:
//
//	if n := len(argv); n >= 3 && argv[n-2] == "start" && path.IsAbs(argv[0]) {
//		dir, _ := path.Split(argv[0])
//		if runc, err := os.Readlink(dir + "../state/runc"); err == nil {
//			syscall.Exec(runc, append([]string{runc}, argv[1:]...), envp)
//		}
//	}
TEXT brewlet_shortcut(SB), NOSPLIT|NOFRAME, $0
	MOVQ SP, BX
	MOVQ (BX), R12 // argc
	ADDQ $8, BX    // argv
	MOVQ (BX), R13 // argv[0]

	// containerd ends the line with the command and the container's ID. The
	// comparison stops at the first difference, so it never reads past a NUL.
	CMPQ R12, $3
	JLT  ordinary
	MOVQ -16(BX)(R12*8), SI
	LEAQ command<>(SB), DI
	MOVQ $COMMAND_SIZE, CX
	REP; CMPSB
	JNE  ordinary
	CMPB (R13), $'/'
	JNE  ordinary

	// Copy argv[0] to link, and leave in DX its length up to the last slash.
	LEAQ link<>(SB), DI
	XORQ CX, CX

copy:
	CMPQ    CX, $PATH_MAX
	JEQ     ordinary
	MOVB    (R13)(CX*1), AX
	MOVB    AX, (DI)(CX*1)
	INCQ    CX
	CMPB    AX, $'/'
	CMOVQEQ CX, DX
	CMPB    AX, $0
	JNE     copy

	// Put the suffix in place of the file name.
	ADDQ DX, DI
	LEAQ suffix<>(SB), SI
	MOVQ $SUFFIX_SIZE, CX
	REP; MOVSB

	// Following the link would do, but a runc that is a script may look at its own path.
	LEAQ link<>(SB), DI
	LEAQ runc<>(SB), SI
	MOVQ $PATH_MAX, DX
	MOVQ $SYS_readlink, AX
	SYSCALL
	CMPQ AX, $0
	JLE  ordinary

	LEAQ runc<>(SB), DI
	MOVQ DI, (BX)
	MOVQ BX, SI
	LEAQ 8(BX)(R12*8), DX // envp
	MOVQ $SYS_execve, AX
	SYSCALL
	MOVQ R13, (BX)

ordinary:
	JMP _rt0_amd64_linux(SB)
