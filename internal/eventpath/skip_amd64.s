//go:build !purego

#include "textflag.h"

// SPLAT fills the vector y, whose low half is x, with the byte c.
#define SPLAT(c, x, y) \
	MOVL         c, AX; \
	VMOVD        AX, x; \
	VPBROADCASTB x, y

// WHERE sets a bit of mask for each byte of the block in Y0 and Y1 that is the
// one in y, and drops the CX bytes that were seen before.
#define WHERE(y, mask) \
	VPCMPEQB  y, Y0, Y2; \
	VPCMPEQB  y, Y1, Y3; \
	VPMOVMSKB Y2, mask; \
	VPMOVMSKB Y3, AX; \
	SHLQ      $32, AX; \
	ORQ       AX, mask; \
	SHRXQ     CX, mask, mask

// func closeContainerByBlocks(s string, i int) int
//
// Each block of 64 bytes becomes bit masks of its quotes, backslashes and
// brackets. A running XOR of the unescaped quotes marks what is inside strings,
// and the brackets outside them are counted.
//
//	SI  the text      R8   depth
//	DI  offset        R9   all ones if the block starts inside a string
//	DX  length        R10  1 if the block starts with an escaped byte
TEXT ·closeContainerByBlocks(SB), NOSPLIT, $0-32
	MOVQ s_base+0(FP), SI
	MOVQ s_len+8(FP), DX
	MOVQ i+16(FP), DI
	MOVL $1, R8
	XORL R9, R9
	XORL R10, R10
	SPLAT($0x22, X4, Y4) // "
	SPLAT($0x5C, X5, Y5) // backslash
	SPLAT($0x7B, X6, Y6) // {
	SPLAT($0x7D, X7, Y7) // }
	SPLAT($0x20, X8, Y8) // the bit that turns [ and ] into { and }
	VPCMPEQB X9, X9, X9

block:
	CMPQ DI, DX
	JAE  unclosed

	// The last block overlaps the one before, so that nothing past the text is read.
	LEAQ    -64(DX), BX
	CMPQ    DI, BX
	CMOVQLT DI, BX
	MOVQ    DI, CX
	SUBQ    BX, CX
	VMOVDQU (SI)(BX*1), Y0
	VMOVDQU 32(SI)(BX*1), Y1
	WHERE(Y4, R11)
	WHERE(Y5, BX)
	VPOR    Y8, Y0, Y0
	VPOR    Y8, Y1, Y1
	WHERE(Y6, R12)
	WHERE(Y7, R13)
	MOVQ    BX, AX
	ORQ     R10, AX
	JNZ     escapes

strings:
	// A carry-less product with all ones is the running XOR.
	VMOVQ      R11, X2
	VPCLMULQDQ $0, X9, X2, X2
	VMOVQ      X2, R11
	XORQ       R9, R11
	MOVQ       R11, R9
	SARQ       $63, R9
	ANDNQ      R12, R11, R12
	ANDNQ      R13, R11, R13
	JZ         next

closer:
	// Does this closer, with the openers before it, bring the depth to zero?
	DECQ    R8
	BLSMSKQ R13, AX
	ANDQ    R12, AX
	POPCNTQ AX, AX
	ADDQ    R8, AX
	JZ      closed
	BLSRQ   R13, R13
	JNZ     closer

next:
	POPCNTQ R12, AX
	ADDQ    AX, R8
	ADDQ    $64, DI
	JMP     block

escapes:
	// The byte after a backslash is neither a quote nor a backslash.
	ANDNQ R11, R10, R11
	ANDNQ BX, R10, BX
	XORL  R10, R10

backslash:
	BLSIQ BX, AX
	JZ    strings
	XORQ  AX, BX
	ADDQ  AX, AX
	ADCQ  $0, R10
	ANDNQ R11, AX, R11
	ANDNQ BX, AX, BX
	JMP   backslash

closed:
	TZCNTQ R13, AX
	LEAQ   1(DI)(AX*1), DX

unclosed:
	MOVQ DX, ret+24(FP)
	VZEROUPPER
	RET
